/* UC on a fabric that loses packets. */
#include <endian.h>

#include "conformance/verbs/cases.h"
#include "support/live_fault.h"

enum {
	MESSAGES = 100,
	LENGTH = 5 * 4096,
	PACKETS_TO_END = 20,
};

/* The end is marked by empty messages, of which some must get through. */
CASE(a_lost_packet_costs_its_whole_message_and_no_other, ON_UC)
{
	struct end *near = END(.depth = 2 * MESSAGES);
	struct end *far = END(.depth = 2 * MESSAGES, .adapter = 1);
	uint32_t previous = 0;
	uint64_t arrived = 0;

	live_fault_give("loss=5%");
	near->attr.path_mtu = far->attr.path_mtu = IBV_MTU_4096;
	end_join(near, far);
	for (uint32_t i = 0; i <= MESSAGES; i++)
		RECEIVE(far, .id = i, .offset = i * LENGTH, .length = LENGTH);
	for (uint32_t i = 1; i <= MESSAGES; i++) {
		pattern_fill(near->memory + (size_t)i * LENGTH, LENGTH, i);
		POST(near, IBV_WR_SEND_WITH_IMM, .offset = i * LENGTH, .length = LENGTH,
		     .immediate = i);
	}
	for (int i = 0; i < PACKETS_TO_END; i++)
		POST(near, IBV_WR_SEND, .length = 0);
	for (;; arrived++) {
		struct ibv_wc wc = expect_completion(far->recv_cq, arrived, IBV_WC_SUCCESS);

		if (!wc.byte_len)
			break;
		assert_int_equal(wc.byte_len, LENGTH);
		assert_true(be32toh(wc.imm_data) > previous);
		previous = be32toh(wc.imm_data);
		assert_pattern(far->memory + arrived * LENGTH, LENGTH, previous);
	}
	assert_in_range(arrived, MESSAGES / 2, MESSAGES - 1);
}
