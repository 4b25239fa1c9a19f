/* What the workloads share. */
#include "workload.h"

#include <inttypes.h>
#include <limits.h>

#include "pair/must.h"
#include "pair/pattern.h"
#include "util/bits.h"

void workload_swap_words(const struct workload *workload, uint32_t *words, size_t count)
{
	const size_t at_once = PIPE_BUF / sizeof(*words);

	for (size_t done = 0; done < count; done += at_once)
		pair_swap(workload->pair, words + done, words + done,
			  MIN_OF(at_once, count - done) * sizeof(*words));
}

void workload_post(struct endpoint *endpoint, enum ibv_wr_opcode opcode, uint64_t id,
		   struct ibv_sge sge, uint64_t remote_offset)
{
	endpoint_post(endpoint, &(struct ibv_send_wr){ .wr_id = id,
						       .sg_list = &sge,
						       .num_sge = 1,
						       .opcode = opcode,
						       .wr.rdma.remote_addr = remote_offset });
}

void workload_expect_pattern(const uint8_t *bytes, size_t length, uint64_t seed)
{
	size_t matching = pattern_match(bytes, length, seed);

	if (matching != length)
		errx(EXIT_FAILURE, "byte %zu of the %zu in pattern %" PRIu64 " is wrong", matching,
		     length, seed);
}
