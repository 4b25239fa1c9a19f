/* MRs and CQs in dma-bufs. efa_1 is of the first generation, and efa_2 has no such CQs. */
#include <limits.h>
#include <unistd.h>

#include "adapters/efa/support/producer.h"

enum {
	ROOM = 65536, /* a whole number of pages of any size */
	IOVA = 0x10000000,
};

static void deregister(void *mr)
{
	assert_int_equal(ibv_dereg_mr(mr), 0);
}

TEST_CASE(every_operation_moves_bytes_to_and_from_a_dma_buf_mr)
{
	struct end_pair pair = EFA_PAIR();
	const struct test_dma_buf *memory = dma_buf_create(ROOM + 24, MIB);
	struct ibv_mr *mr = ibv_reg_dmabuf_mr(pair.far->pd, memory->offset, memory->length,
					      IOVA + 24, memory->fd, READ_WRITE_ACCESS);
	struct end far = *pair.far;

	assert_non_null(mr);
	suite_defer(deregister, mr);
	pair.near->peer.memory = IOVA + 24;
	pair.near->peer.rkey = mr->rkey;
	far.memory = pointer_from(IOVA + 24);
	far.lkey = mr->lkey;

	pattern_fill(memory->bytes, MIB, 1);
	POST(pair.near, IBV_WR_RDMA_READ, .length = MIB);
	cq_next_success(pair.near->send_cq);
	assert_pattern(pair.near->memory, MIB, 1);

	RECEIVE(pair.near, .offset = MIB, .length = MAX_MESSAGE);
	POST(&far, IBV_WR_SEND, .length = MAX_MESSAGE);
	cq_next_success(pair.near->recv_cq);
	assert_pattern(pair.near->memory + MIB, MAX_MESSAGE, 1);

	pattern_fill(pair.near->memory, MIB, 2);
	RECEIVE(&far, .length = MAX_MESSAGE);
	POST(pair.near, IBV_WR_SEND, .length = MAX_MESSAGE);
	cq_next_success(pair.near->send_cq);
	cq_next_success(far.recv_cq);
	assert_pattern(memory->bytes, MAX_MESSAGE, 2);
	if (provider_since(RELEASE_WRITE)) {
		POST(pair.near, IBV_WR_RDMA_WRITE, .length = MIB);
		cq_next_success(pair.near->send_cq);
		assert_pattern(memory->bytes, MIB, 2);
	}
	assert_zeroed(memory->bytes - memory->offset, memory->offset);
}

TEST_CASE_SINCE(RELEASE_RINGS, a_cq_in_a_dma_buf_is_polled_through_many_laps_on_any_generation)
{
	static const char *const devices[] = { "efa_0", "efa_1" };

	for (size_t i = 0; i < ARRAY_SIZE(devices); i++) {
		const struct test_dma_buf *memory = dma_buf_create(ROOM, ROOM);
		struct end_pair pair =
			pair_of(EFA_END(), EFA_END(.device = devices[i], .cq_depth = 4,
						   .recv_cq_memory = memory));
		struct efadv_cq_attr cq = rings_of(pair.far->qp).recv_cq;

		assert_ptr_equal(cq.buffer, memory->bytes);
		assert_null(cq.doorbell);
		for (int message = 0; message < 20; message++)
			assert_send_works(pair.near, pair.far);
		assert_zeroed(memory->bytes - ROOM, ROOM);
	}
}

TEST_CASE_SINCE(RELEASE_RINGS, a_cq_with_no_pointer_is_read_from_its_dma_buf)
{
	const struct test_dma_buf *memory = dma_buf_create(0, ROOM);
	struct test_dma_buf unmapped = { memory->fd, 0, ROOM, NULL };
	struct end_pair pair = pair_of(EFA_END(), EFA_END(.recv_cq_memory = &unmapped));
	const struct efa_cqe *cqe = (const void *)memory->bytes;

	assert_null(rings_of(pair.far->qp).recv_cq.buffer);
	pattern_fill(pair.near->memory, 300, 1);
	RECEIVE(pair.far, .length = 300);
	POST(pair.near, IBV_WR_SEND_WITH_IMM, .length = 300, .immediate = 7);
	wait_until(__atomic_load_n(&cqe->flags, __ATOMIC_ACQUIRE) & EFA_CQE_PHASE);
	assert_int_equal(cqe->qp_num, pair.far->own.qpn);
	assert_int_equal(cqe->length, 300);
	assert_int_equal(cqe->immediate, 7);
	assert_pattern(pair.far->memory, 300, 1);
}

static int create_cq(const char *device, uint32_t depth, struct test_dma_buf memory)
{
	struct ibv_cq_init_attr_ex core = { .cqe = depth };
	struct efadv_cq_init_attr efa = { 0 };
	struct ibv_cq_ex *cq;

	dma_buf_offer_to_cq(&memory, &efa);
	cq = efadv_create_cq(device_open(device), &core, &efa, sizeof(efa));
	return cq ? ibv_destroy_cq(ibv_cq_ex_to_cq(cq)) : errno;
}

TEST_CASE_SINCE(RELEASE_RINGS, a_cqs_dma_buf_holds_all_its_sub_cqs_in_whole_pages)
{
	struct test_dma_buf memory = *dma_buf_create(0, ROOM);

	assert_int_equal(create_cq("efa_0", ROOM / CQE_SIZE, memory), 0);
	assert_int_equal(create_cq("efa_0", ROOM / CQE_SIZE + 1, memory), EINVAL);
	assert_int_equal(create_cq("efa_1", ROOM / CQE_SIZE / 2, memory), 0);
	assert_int_equal(create_cq("efa_1", ROOM / CQE_SIZE, memory), EINVAL);
	memory.length = getpagesize() - 1;
	assert_int_equal(create_cq("efa_0", 1, memory), EINVAL);
	memory.length = ROOM + 1;
	assert_int_equal(create_cq("efa_0", 1, memory), EINVAL);
	memory.length = ROOM;
	memory.fd = -1;
	assert_int_equal(create_cq("efa_0", 1, memory), EINVAL);
	memory.fd = INT_MAX;
	assert_int_equal(create_cq("efa_0", 1, memory), EBADF);
}

TEST_CASE_SINCE(RELEASE_RINGS, a_key_takes_such_cqs_away)
{
	assert_int_equal(efa_attributes(EFA_END(.device = "efa_2")->context).device_caps,
			 known_capabilities() & ~EFADV_DEVICE_ATTR_CAPS_CQ_WITH_EXT_MEM_DMABUF);
	assert_int_equal(create_cq("efa_2", 1, *dma_buf_create(0, ROOM)), EOPNOTSUPP);
}
