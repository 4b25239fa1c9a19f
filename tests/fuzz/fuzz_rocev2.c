/* RoCEv2's framing: lengths, padding and the ICRC, over IPv4 and IPv6. */
#include "fuzz/datagrams.h"
#include "nic/rocev2/udp.h"
#include "transport/ib/wire.h"

enum {
	LARGEST_MTU = 4096
};

static uint8_t make_header(uint8_t *header, uint32_t payload_length)
{
	struct ib_headers headers = { .opcode = (uint8_t)fuzz_below(UINT8_MAX + 1) };

	while (!ib_opcodes[headers.opcode].header_length)
		headers.opcode /= 2;
	headers.dest_qpn = fuzz_one_in(4) ? IB_MANAGEMENT_QPN : IB_QPN_MASK;
	return ib_put_headers(header, &headers, payload_length);
}

void fuzz_target(void)
{
	fuzz_framing(&roce_udp_framing, LARGEST_MTU, make_header);
}
