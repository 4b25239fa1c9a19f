/* Many regions, and one very long write. */
#include "figures.h"
#include "pair/must.h"
#include "pair/pattern.h"
#include "util/bits.h"
#include "workload.h"

enum {
	DEPTH = 64,
	/* A region is one half for the peer to read, and one for what is read from the peer's. */
	HALF_BYTES = 64,
	REGION_BYTES = 2 * HALF_BYTES,
};

static uint64_t seed_of(uint32_t index, bool of_leader)
{
	return 2 * (uint64_t)index + of_leader;
}

static void read_every_region(struct endpoint *endpoint, struct ibv_mr *const *regions,
			      const uint32_t *peer_keys, uint32_t count)
{
	struct ibv_wc wcs[DEPTH];

	for (uint32_t posted = 0, done = 0; done < count;) {
		for (; posted < count && posted - done < DEPTH; posted++) {
			const struct ibv_mr *region = regions[posted];

			endpoint->peer.rkey = peer_keys[posted];
			workload_post(endpoint, IBV_WR_RDMA_READ, posted,
				      (struct ibv_sge){ (uintptr_t)region->addr + HALF_BYTES,
							HALF_BYTES, region->lkey },
				      (size_t)posted * REGION_BYTES);
		}
		done += endpoint_wait(endpoint, wcs, DEPTH);
	}
}

/* The endpoint's own region serves as the first, so that the count can be the adapter's limit. */
void load_regions(const struct workload *workload)
{
	uint32_t count = workload->count;
	struct ibv_mr **regions = must_exist(calloc(count, sizeof(void *)), "calloc");
	uint32_t *keys = must_exist(calloc(count, sizeof(*keys)), "calloc");
	bool leads = workload->pair->leads;
	struct endpoint endpoint;

	endpoint_open(&endpoint, workload->kind, DEPTH, (size_t)count * REGION_BYTES);
	endpoint_connect(&endpoint, workload->pair);
	for (uint32_t i = 0; i < count; i++) {
		uint8_t *start = endpoint.memory + (size_t)i * REGION_BYTES;

		pattern_fill(start, HALF_BYTES, seed_of(i, leads));
		regions[i] = i ? ibv_reg_mr(endpoint.pd, start, REGION_BYTES,
					    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ)
			       : endpoint.mr;
		must_exist(regions[i], "ibv_reg_mr");
		keys[i] = regions[i]->rkey;
	}
	workload_swap_words(workload, keys, count);
	figures_end_step("create");

	read_every_region(&endpoint, regions, keys, count);
	for (uint32_t i = 0; i < count; i++)
		workload_expect_pattern((uint8_t *)regions[i]->addr + HALF_BYTES, HALF_BYTES,
					seed_of(i, !leads));
	pair_sync(workload->pair);
	figures_end_step("traffic");
	figures_time_empty_poll(&endpoint);

	for (uint32_t i = 1; i < count; i++)
		must_succeed(ibv_dereg_mr(regions[i]), "ibv_dereg_mr");
	endpoint_close(&endpoint);
	free(keys);
	free(regions);
	figures_end_step("destroy");
}

/* The target sleeps meanwhile. */
void load_write(const struct workload *workload)
{
	struct endpoint endpoint;
	struct ibv_wc wc;

	endpoint_open(&endpoint, workload->kind, DEPTH, workload->count);
	pattern_fill(endpoint.memory, workload->count, workload->pair->leads ? 1 : 2);
	/* In a virtual machine, touching new pages costs far more once the host must supply them.
	 */
	figures_skip_step();
	endpoint_connect(&endpoint, workload->pair);
	for (int i = 0; workload->pair->leads && i < WORKLOAD_NEGOTIATING_REQUESTS; i++) {
		workload_post(&endpoint, IBV_WR_RDMA_WRITE, 0, endpoint_sge(&endpoint, 0, 1), 0);
		endpoint_wait(&endpoint, &wc, 1);
	}
	figures_end_step("create");

	for (size_t done = 0, length; workload->pair->leads && done < workload->count;
	     done += length) {
		length = MIN_OF(workload->count - done, endpoint.limits.rdma_bytes);
		workload_post(&endpoint, IBV_WR_RDMA_WRITE, 0,
			      endpoint_sge(&endpoint, done, length), done);
		endpoint_wait(&endpoint, &wc, 1);
	}
	pair_sync(workload->pair);
	figures_end_step("traffic");

	workload_expect_pattern(endpoint.memory, workload->count, 1);
	endpoint_close(&endpoint);
	figures_end_step("destroy");
}
