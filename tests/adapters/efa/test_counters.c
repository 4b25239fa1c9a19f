/* Counters in sysfs and in a run's totals. Traffic goes from efa_0 to efa_1. */
#include <stdlib.h>

#include "adapters/efa/support/requests.h"
#include "support/stats_file.h"

struct rise {
	struct ibv_context *context;
	const char *counter;
	uint64_t amount;
	uint64_t before;
};

#define RISE(end, name, by)                                                                        \
	{                                                                                          \
		.context = (end)->context, .counter = (name), .amount = (by)                       \
	}

static void note(struct rise *rises, size_t count)
{
	for (struct rise *rise = rises; rise < rises + count; rise++)
		rise->before = port_counter(rise->context, rise->counter);
}

static void assert_risen(const struct rise *rises, size_t count)
{
	for (const struct rise *rise = rises; rise < rises + count; rise++) {
		unsigned long long risen =
			port_counter(rise->context, rise->counter) - rise->before;

		if (risen != rise->amount)
			fail_msg("%s rose by %llu, not %llu", rise->counter, risen,
				 (unsigned long long)rise->amount);
	}
}

static struct end_pair across_adapters(void)
{
	return pair_of(EFA_END(.device = "efa_0"), EFA_END(.device = "efa_1"));
}

TEST_CASE(a_send_counts_one_packet_and_only_its_payload)
{
	struct end_pair pair = across_adapters();
	struct rise rises[] = {
		RISE(pair.near, "tx_pkts", 1),  RISE(pair.near, "tx_bytes", 2),
		RISE(pair.near, "send_wrs", 1), RISE(pair.near, "send_bytes", 2),
		RISE(pair.far, "rx_pkts", 1),   RISE(pair.far, "rx_bytes", 2),
		RISE(pair.far, "recv_wrs", 1),  RISE(pair.far, "recv_bytes", 2),
		RISE(pair.near, "recv_wrs", 0), RISE(pair.far, "send_wrs", 0),
	};

	note(rises, ARRAY_SIZE(rises));
	assert_transfer(pair.near, pair.far, REQUEST(IBV_WR_SEND, .length = 2));
	assert_risen(rises, ARRAY_SIZE(rises));
}

TEST_CASE(a_read_is_counted_at_both_ends)
{
	struct end_pair pair = across_adapters();
	struct rise rises[] = {
		RISE(pair.near, "rdma_read_wrs", 1),
		RISE(pair.near, "rdma_read_bytes", 100000),
		RISE(pair.near, "rx_bytes", 100000),
		RISE(pair.far, "rdma_read_resp_bytes", 100000),
		RISE(pair.near, "rdma_read_wr_err", 0),
		RISE(pair.near, "send_wrs", 0),
	};

	note(rises, ARRAY_SIZE(rises));
	assert_transfer(pair.near, pair.far, REQUEST(IBV_WR_RDMA_READ, .length = 100000));
	assert_risen(rises, ARRAY_SIZE(rises));
}

TEST_CASE_SINCE(RELEASE_WRITE, a_write_is_counted_at_both_ends)
{
	struct end_pair pair = across_adapters();
	struct rise rises[] = {
		RISE(pair.near, "rdma_write_wrs", 1),
		RISE(pair.near, "rdma_write_bytes", 100000),
		RISE(pair.near, "tx_bytes", 100000),
		RISE(pair.far, "rdma_write_recv_bytes", 100000),
		RISE(pair.near, "rdma_write_wr_err", 0),
		RISE(pair.near, "tx_pkts", 12),
	};

	note(rises, ARRAY_SIZE(rises));
	assert_transfer(pair.near, pair.far, REQUEST(IBV_WR_RDMA_WRITE, .length = 100000));
	assert_risen(rises, ARRAY_SIZE(rises));
}

TEST_CASE(failed_reads_and_writes_are_counted)
{
	struct end_pair pair = across_adapters();
	struct rise rises[] = {
		RISE(pair.near, "rdma_read_wr_err", 1),
		RISE(pair.near, "rdma_write_wr_err", provider_since(RELEASE_WRITE)),
		RISE(pair.far, "rdma_read_resp_bytes", 0),
		RISE(pair.far, "rdma_write_recv_bytes", 0),
	};

	note(rises, ARRAY_SIZE(rises));
	for (size_t n = 0; n < one_sided_opcode_count(); n++) {
		POST(pair.near, rdma_opcodes[n], .length = 8, .remote_offset = EFA_MEMORY_SIZE);
		assert_failure(cq_next(pair.near->send_cq), IBV_WC_REM_ACCESS_ERR, 7);
	}
	assert_risen(rises, ARRAY_SIZE(rises));
}

TEST_CASE(refused_creations_are_counted)
{
	struct end *end = EFA_END();
	struct ibv_ah_attr no_gid = { .is_global = 1, .port_num = 1 };
	uint64_t cqs = device_counter(end->context, "create_cq_err");
	uint64_t ahs = device_counter(end->context, "create_ah_err");

	assert_null(ibv_create_cq(end->context, 32769, NULL, NULL, 0));
	assert_null(ibv_create_ah(end->pd, &no_gid));
	assert_int_equal(device_counter(end->context, "create_cq_err"), cqs + 1);
	assert_int_equal(device_counter(end->context, "create_ah_err"), ahs + 1);
}

TEST_CASE(sysfs_sums_the_adapters_processes_living_and_dead)
{
	struct end *end = EFA_END(.device = "efa_1");
	struct end *observer = EFA_END(.device = "efa_0");
	struct peer *peer = peer_meet(peer_fork(), end);
	struct rise rise = RISE(observer, "send_bytes", MAX_MESSAGE);

	note(&rise, 1);
	assert_peer_talks(peer, end);
	assert_risen(&rise, 1);
	peer_kill(peer);
	assert_risen(&rise, 1);
}

TEST_CASE(an_overrun_cq_shows_in_the_runs_totals)
{
	struct peer *peer = peer_run("--stats peer.json");

	peer_overrun_cq(peer);
	peer_exit(peer);
	assert_int_equal(stats_counter("peer.json", "cq_overruns"), 1);
}

TEST_CASE(without_single_copy_every_byte_comes_through_the_ring)
{
	struct end *end = EFA_END();
	struct peer *peer = peer_meet(peer_run("--stats peer.json"), end);
	const char *single_copy = getenv("VERBSIM_SINGLE_COPY");
	bool is_forbidden = single_copy && strcmp(single_copy, "0") == 0;

	peer_post(peer, REQUEST(IBV_WR_RDMA_READ, .length = EFA_MEMORY_SIZE));
	assert_int_equal(peer_next_send(peer).status, IBV_WC_SUCCESS);
	peer_exit(peer);
	assert_int_equal(stats_counter("peer.json", "rx_bytes"), EFA_MEMORY_SIZE);
	/* Even where the single copy is enabled, the kernel may refuse it. */
	assert_in_range(stats_counter("peer.json", "rx_copied_bytes"),
			is_forbidden ? EFA_MEMORY_SIZE : 0, EFA_MEMORY_SIZE);
}
