/* The rings' layout. A program can write anything into them, and harms only that queue. */
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "nic/hfi1/abi.h"
#include "support/fixture.h"

/* The kernel merges neighbouring rings, so /proc/self/maps cannot tell where one starts. */
static _Thread_local void *newest_mappings[64];

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	void *start = pointer_from(syscall(SYS_mmap, address, size, protection, flags, fd, offset));

	if ((size_t)fd < ARRAY_SIZE(newest_mappings))
		newest_mappings[fd] = start;
	return start;
}

void *mmap64(void *address, size_t size, int protection, int flags, int fd, off64_t offset)
	__attribute__((alias("mmap")));

/* The last ring that the context has made. */
static struct hfi1_ring *newest_ring(const struct ibv_context *context)
{
	assert_in_range(context->cmd_fd, 0, ARRAY_SIZE(newest_mappings) - 1);
	assert_non_null(newest_mappings[context->cmd_fd]);
	return newest_mappings[context->cmd_fd];
}

TEST_CASE(a_cq_of_100_has_101_slots_in_4856_bytes)
{
	struct end *end = END(.type = IBV_QPT_UD, .cq_depth = 1);
	const uint8_t *bytes;

	end_connect(end, (struct address){ .lid = 9, .qpn = 2 });
	assert_int_equal(ibv_resize_cq(end->send_cq, 100), 0);
	bytes = (const uint8_t *)newest_ring(end->context);
	for (int id = 0; id < 100; id++)
		POST(end, IBV_WR_SEND, .id = id, .length = 3);
	for (int id = 0; id < 100; id++)
		expect_completion(end->send_cq, id, IBV_WC_SUCCESS);
	assert_hex(bytes, "64000000 64000000");
	POST(end, IBV_WR_SEND, .id = 0x1122, .length = 3);
	assert_hex(bytes, "00000000 64000000");
	assert_hex(bytes + 4856 - 48, "2211000000000000 00000000 00000000 00000000 03000000");
	assert_zeroed(bytes + 4856, 8192 - 4856);
}

/* The ring is that of `far`'s receives. */
static struct end_pair pair_with_ring(enum ibv_qp_type type, struct hfi1_ring **ring)
{
	struct end_pair pair = UNCONNECTED_PAIR(.type = type);

	*ring = newest_ring(pair.far->context);
	pair.near->attr.rnr_retry = 0;
	pair_connect(pair);
	return pair;
}

static void assert_adapter_still_works(struct end_pair spoiled)
{
	struct end *near = END(.beside = spoiled.near);
	struct end *far = END(.beside = spoiled.far);

	end_join(near, far);
	assert_message_arrives(near, far, 100);
}

TEST_CASE(a_head_out_of_range_means_no_receives)
{
	struct hfi1_ring *ring;
	struct end_pair pair = pair_with_ring(IBV_QPT_RC, &ring);

	ring->head = DEPTH + 1;
	POST(pair.near, IBV_WR_SEND, .length = 8);
	expect_completion(pair.near->send_cq, 0, IBV_WC_RNR_RETRY_EXC_ERR);
	assert_int_equal(qp_move(pair.far->qp, IBV_QPS_ERR), 0);
	assert_cq_stays_empty(pair.far->recv_cq);
	assert_adapter_still_works(pair);
}

TEST_CASE(the_device_keeps_its_own_tail)
{
	struct hfi1_ring *ring;
	struct end_pair pair = pair_with_ring(IBV_QPT_RC, &ring);

	ring->tail = UINT32_MAX;
	assert_message_arrives(pair.near, pair.far, 8);
	assert_int_equal(ring->tail, 1);
}

TEST_CASE(too_many_sges_make_a_receive_fail)
{
	struct hfi1_ring *ring;
	struct end_pair pair = pair_with_ring(IBV_QPT_RC, &ring);

	RECEIVE(pair.far, .id = 1, .length = 8);
	((struct hfi1_receive *)ring->entries)->sge_count = UINT8_MAX;
	POST(pair.near, IBV_WR_SEND, .length = 8);
	expect_completion(pair.far->recv_cq, 1, IBV_WC_LOC_PROT_ERR);
	expect_completion(pair.near->send_cq, 0, IBV_WC_REM_OP_ERR);
}

TEST_CASE(random_receives_write_nothing)
{
	for (enum ibv_qp_type type = IBV_QPT_RC; type <= IBV_QPT_UD; type++) {
		struct hfi1_ring *ring;
		struct end_pair pair = pair_with_ring(type, &ring);
		struct hfi1_ring_view view = hfi1_receive_ring(DEPTH, SGES);

		view.shared = ring;
		pattern_fill(ring->entries, (size_t)DEPTH * view.entry_size, type);
		for (uint32_t i = 0; i < DEPTH; i++)
			((struct hfi1_receive *)hfi1_ring_entry(&view, i))->sge_count = SGES;
		ring->head = DEPTH;
		pattern_fill(pair.near->memory, 100, 1);
		POST(pair.near, IBV_WR_SEND, .length = 100);
		for (int i = 0; i < DEPTH; i++)
			assert_int_equal(cq_next(pair.far->recv_cq).status,
					 i ? IBV_WC_WR_FLUSH_ERR : IBV_WC_LOC_PROT_ERR);
		assert_zeroed(pair.far->memory, MEMORY_SIZE);
		assert_adapter_still_works(pair);
	}
}

TEST_CASE(a_cq_with_wild_indices_stays_within_its_ring)
{
	struct end *end = END(.type = IBV_QPT_UD);
	struct hfi1_ring *ring;

	end_connect(end, end->own);
	assert_int_equal(ibv_resize_cq(end->send_cq, 4), 0);
	ring = newest_ring(end->context);
	for (int i = 0; i < 100; i++) {
		ring->head = UINT32_MAX - i;
		ring->tail = UINT32_MAX / 2;
		POST(end, IBV_WR_SEND, .id = UINT64_MAX);
		assert_in_range(ring->head, 0, 4);
	}
	assert_zeroed(&ring->entries[5 * sizeof(struct ibv_wc)], 1000);
	assert_int_equal(ibv_resize_cq(end->send_cq, 8), 0);
	POST(end, IBV_WR_SEND, .id = 1);
	expect_completion(end->send_cq, 1, IBV_WC_SUCCESS);
}

TEST_CASE(an_srq_with_a_wild_head_is_not_resized)
{
	struct ibv_srq *srq = ibv_create_srq(ibv_alloc_pd(adapter_open(0)),
					     &(struct ibv_srq_init_attr){ .attr = { 4, 1, 0 } });

	newest_ring(srq->context)->head = 5;
	assert_int_equal(
		ibv_modify_srq(srq, &(struct ibv_srq_attr){ .max_wr = 100 }, IBV_SRQ_MAX_WR),
		EINVAL);
}
