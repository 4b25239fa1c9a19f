/* What completion counters count. */
#include "adapters/efa/support/comp_cntr.h"
#include "adapters/efa/support/producer.h"
#include "support/stats_file.h"

enum {
	OPS = 6,
	LONG = 3 * MIB + 1, /* several segments on any link */
};

/* One counter for each operation, in the order of their bits. */
struct cntr_set {
	struct ibv_comp_cntr *of[OPS];
};

static struct cntr_set count_each_op(struct end *end)
{
	struct cntr_set set;

	for (int op = 0; op < OPS; op++)
		set.of[op] = cntr_add(end, 1U << op);
	return set;
}

/* `expected` has a digit each for sends, receives, reads, peers' reads, writes and peers' writes.
 */
static void assert_counts(const struct cntr_set *set, uint64_t (*read)(struct ibv_comp_cntr *),
			  const char *expected)
{
	char digits[OPS + 1] = "";

	for (int op = 0; op < OPS; op++) {
		wait_until(read(set->of[op]) >= (uint64_t)(expected[op] - '0'));
		digits[op] = (char)('0' + read(set->of[op]));
	}
	assert_string_equal(digits, expected);
}

TEST_CASE(each_operation_counts_once_at_each_end_and_still_has_its_cqe)
{
	static const struct {
		enum ibv_wr_opcode opcode;
		uint32_t length;
		const char *near;
		const char *far;
	} steps[] = {
		{ IBV_WR_SEND, 100, "100000", "010000" },
		{ IBV_WR_SEND_WITH_IMM, 0, "200000", "020000" },
		{ IBV_WR_RDMA_READ, 0, "201000", "020100" },
		{ IBV_WR_RDMA_READ, 8, "202000", "020200" },
		{ IBV_WR_RDMA_READ, LONG, "203000", "020300" },
		{ IBV_WR_RDMA_WRITE, 0, "203010", "020301" },
		{ IBV_WR_RDMA_WRITE, 8, "203020", "020302" },
		{ IBV_WR_RDMA_WRITE, LONG, "203030", "020303" },
		{ IBV_WR_RDMA_WRITE_WITH_IMM, LONG, "203040", "030304" },
	};
	struct end_pair pair = EFA_PAIR(.stay_in_reset = true);
	struct cntr_set near = count_each_op(pair.near);
	struct cntr_set far = count_each_op(pair.far);

	pair_start(pair);
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		assert_transfer(pair.near, pair.far,
				REQUEST(steps[i].opcode, .length = steps[i].length));
		assert_counts(&near, cntr_count, steps[i].near);
		assert_counts(&far, cntr_count, steps[i].far);
	}
	assert_counts(&near, cntr_errors, "000000");
	assert_counts(&far, cntr_errors, "000000");
}

TEST_CASE(an_unsolicited_write_is_not_a_receive)
{
	struct end_pair pair =
		EFA_PAIR(.stay_in_reset = true, .qp_flags = EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV);
	struct cntr_set far = count_each_op(pair.far);

	pair_start(pair);
	POST(pair.near, IBV_WR_RDMA_WRITE_WITH_IMM, .length = 8);
	cq_next_success(pair.far->recv_cq);
	assert_counts(&far, cntr_count, "000001");
}

TEST_CASE(datagrams_count)
{
	struct end_pair pair = EFA_PAIR(.stay_in_reset = true, .ud = true);
	struct cntr_set near = count_each_op(pair.near);
	struct cntr_set far = count_each_op(pair.far);

	pair_start(pair);
	assert_message_arrives(pair.near, pair.far, 100);
	assert_counts(&near, cntr_count, "100000");
	assert_counts(&far, cntr_count, "010000");
}

TEST_CASE(failures_count_as_errors_but_not_at_the_target_of_rdma)
{
	struct end_pair pair = EFA_PAIR(.stay_in_reset = true);
	struct cntr_set near = count_each_op(pair.near);
	struct cntr_set far = count_each_op(pair.far);

	pair_start(pair);
	for (size_t i = 0; i < ARRAY_SIZE(rdma_opcodes); i++)
		POST(pair.near, rdma_opcodes[i], .length = LONG,
		     .remote_offset = EFA_MEMORY_SIZE - 8);
	RECEIVE(pair.far, .length = 4);
	POST(pair.near, IBV_WR_SEND, .length = 8);
	assert_counts(&near, cntr_errors, "101020");
	assert_counts(&far, cntr_errors, "010000");
	RECEIVE(pair.far, .length = 4);
	assert_int_equal(qp_move(pair.far->qp, IBV_QPS_ERR), 0);
	assert_counts(&far, cntr_errors, "020000");
	assert_counts(&near, cntr_count, "000000");
	assert_counts(&far, cntr_count, "000000");
}

TEST_CASE(one_counter_serves_several_qps_and_operations)
{
	struct end *end = EFA_END(.stay_in_reset = true);
	struct ibv_comp_cntr *cntr = cntr_add(end, COMP_CNTR_OP_SEND | COMP_CNTR_OP_RECV);
	struct end second = *end;

	second.qp = qp_add(end, OPTIONS());
	second.qp_ex = ibv_qp_to_qp_ex(second.qp);
	second.own.qpn = second.qp->qp_num;
	second.memory += MIB;
	assert_int_equal(cntr_attach(second.qp, cntr, COMP_CNTR_OP_RECV), 0);
	pair_start(pair_of(end, &second));
	assert_send_works(end, &second);
	assert_send_works(&second, end);
	assert_int_equal(cntr_count(cntr), 3);
}

/* A counter of the peer's operations, whose count the test can watch without calling any verb. */
static const volatile uint64_t *watch(struct end *end, uint32_t op)
{
	uint64_t *count = suite_alloc(sizeof(*count));
	struct efadv_comp_cntr_init_attr attr = {
		.flags = EFADV_COMP_CNTR_INIT_WITH_COMP_EXTERNAL_MEM,
		.comp_cntr_ext_mem.ptr = (uint8_t *)count
	};

	assert_int_equal(cntr_attach(end->qp, cntr_try_create_direct(end->context, attr), op), 0);
	return count;
}

/* These are the writes that a peer would otherwise store by itself, ahead of their packets. */
TEST_CASE(small_writes_count_while_the_program_only_spins_on_memory)
{
	struct end *end = EFA_END(.stay_in_reset = true);
	const volatile uint64_t *count = watch(end, COMP_CNTR_OP_REMOTE_WRITE);
	struct peer *peer;

	end_advance(end, IBV_QPS_RTS);
	peer = peer_meet(peer_fork(), end);
	for (uint32_t id = 1; id <= 100; id++) {
		struct request write = { IBV_WR_RDMA_WRITE, .id = id, .length = 8 };

		peer_fill(peer, write);
		peer_post(peer, write);
		wait_until(*count == id);
		assert_pattern(end->memory, write.length, id);
		assert_int_equal(peer_next_send(peer).status, IBV_WC_SUCCESS);
	}
}

TEST_CASE(under_faults_a_peers_operation_counts_once_and_only_after_all_its_data)
{
	struct end *end = EFA_END(.stay_in_reset = true);
	const volatile uint64_t *writes = watch(end, COMP_CNTR_OP_REMOTE_WRITE);
	const volatile uint64_t *reads = watch(end, COMP_CNTR_OP_REMOTE_READ);
	struct peer *peer;

	end_advance(end, IBV_QPS_RTS);
	peer = peer_meet(peer_run("--addr 127.0.0.2 --stats peer.json --seed 1 --fault "
				  "loss=10%%,dup=20%%,reorder=20%%"),
			 end);
	for (uint32_t id = 1; id <= 12; id++) {
		struct request write = { IBV_WR_RDMA_WRITE, .id = id,
					 .length = id % 3 ? 100000 : 8 };
		struct request read = { IBV_WR_RDMA_READ, .id = id, .offset = MIB,
					.length = write.length };

		peer_fill(peer, write);
		peer_post(peer, write);
		wait_until(*writes == id);
		assert_pattern(end->memory, write.length, id);
		assert_int_equal(peer_next_send(peer).status, IBV_WC_SUCCESS);

		peer_post(peer, read);
		wait_until(*reads == id);
		memset(end->memory, 0, read.length);
		assert_int_equal(peer_next_send(peer).status, IBV_WC_SUCCESS);
		assert_true(peer_holds(peer, read));
	}
	peer_exit(peer);
	assert_int_equal(*writes + *reads, 24);
	assert_int_not_equal(stats_counter("peer.json", "retrans_pkts"), 0);
}

/*
 * libfabric's timed wait gives up after five reads. The device's own thread may be in the way of
 * some reads, so only some requests need be that quick.
 */
TEST_CASE(reading_a_counter_runs_the_device_even_for_a_program_that_writes_the_rings)
{
	struct end *end = EFA_END(.stay_in_reset = true);
	struct producer *producer = producer_of(end);
	struct ibv_comp_cntr *cntr = cntr_add(end, COMP_CNTR_OP_WRITE);
	unsigned quick = 0;

	end_connect(end, end->own);
	for (uint64_t posted = 1; posted <= 200; posted++) {
		unsigned reads = 0;

		producer_push(producer,
			      producer_compose(producer, REQUEST(IBV_WR_RDMA_WRITE, .length = 8,
								 .remote_offset = MIB)));
		producer_ring(producer);
		while (reads < 5 && cntr_count(cntr) != posted)
			reads++;
		quick += reads < 5;
		assert_int_equal(reader_next(&producer->sends).status, EFA_STATUS_OK);
	}
	assert_in_range(quick, 50, 200);
}
