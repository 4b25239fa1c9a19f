/* The UDP link's own header, and the putting together of packets from their pieces. */
#include "fuzz/datagrams.h"
#include "link/udp/native.h"

static uint8_t make_header(uint8_t *header, uint32_t payload_length)
{
	(void)payload_length;
	fuzz_rewrite(header, 1);
	return (uint8_t)(1 + fuzz_below(PACKET_HEADER_LIMIT));
}

void fuzz_target(void)
{
	fuzz_framing(&udp_native_framing, UDP_BURST_LIMIT, make_header);
}
