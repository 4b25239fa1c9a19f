/* `--fault memlock=` counts what the adapter's driver pins, and nothing else. */
#include "conformance/core/dma_buf.h"
#include "support/live_fault.h"

enum {
	LIMIT = 64 << 10,
	MANA_CQE_SIZE = 64,
	LARGE_CQ_DEPTH = 2 * LIMIT / MANA_CQE_SIZE,
};

static _Alignas(LIMIT) uint8_t memory[2 * LIMIT];

static struct ibv_pd *pd_under_the_limit(void)
{
	struct ibv_pd *pd = ibv_alloc_pd(adapter_open(0));

	assert_non_null(pd);
	live_fault_give("memlock=64K");
	return pd;
}

static void assert_nothing_is_locked(struct ibv_pd *pd)
{
	struct ibv_mr *mr = ibv_reg_mr(pd, memory, LIMIT, 0);

	assert_non_null(mr);
	assert_refused(ibv_reg_mr(pd, memory, 1, 0), ENOMEM);
	assert_int_equal(ibv_dereg_mr(mr), 0);
}

static struct ibv_qp *create_qp(struct ibv_pd *pd, struct ibv_cq *cq, uint32_t depth)
{
	struct ibv_qp_init_attr attr = { .qp_type = reliable_qp_type(traits()),
					 .send_cq = cq,
					 .recv_cq = cq,
					 .cap = { depth, depth, 1, 1, 0 } };

	assert_non_null(cq);
	return qp_create(pd, &attr);
}

TEST_CASE_IF(adapter_is("mana"), a_cq_of_128_kib_is_refused)
{
	struct ibv_pd *pd = pd_under_the_limit();

	assert_refused(ibv_create_cq(pd->context, LARGE_CQ_DEPTH, NULL, NULL, 0), ENOMEM);
	assert_nothing_is_locked(pd);
}

TEST_CASE_IF(adapter_is("mana"), queues_count_until_they_are_destroyed)
{
	struct ibv_pd *pd = pd_under_the_limit();
	struct ibv_cq *cq = ibv_create_cq(pd->context, 1, NULL, NULL, 0);
	struct ibv_qp *qp;

	assert_refused(create_qp(pd, cq, 1024), ENOMEM);
	qp = create_qp(pd, cq, 1);
	assert_non_null(qp);
	assert_refused(ibv_reg_mr(pd, memory, LIMIT - 2 * 4096, 0), ENOMEM);
	assert_int_equal(ibv_destroy_qp(qp), 0);
	assert_refused(ibv_reg_mr(pd, memory, LIMIT, 0), ENOMEM);
	assert_int_equal(ibv_destroy_cq(cq), 0);
	assert_nothing_is_locked(pd);
}

TEST_CASE_IF(!adapter_is("mana"), queues_in_the_kernels_memory_do_not_count)
{
	struct ibv_pd *pd = pd_under_the_limit();

	assert_non_null(
		create_qp(pd, ibv_create_cq(pd->context, LARGE_CQ_DEPTH, NULL, NULL, 0), 512));
	assert_nothing_is_locked(pd);
}

TEST_CASE(a_refused_region_does_not_count)
{
	struct ibv_pd *pd = pd_under_the_limit();

	assert_refused(ibv_reg_mr(pd, memory, LIMIT + 1, 0), ENOMEM);
	assert_refused(ibv_reg_mr(pd, NULL, LIMIT, 0), EFAULT);
	assert_nothing_is_locked(pd);
}

TEST_CASE_IF(provider_has_dma_bufs(), a_dma_buf_does_not_count)
{
	struct dma_buf *buffer = dma_buf_create(MIB);
	struct ibv_pd *pd = pd_under_the_limit();

	assert_non_null(ibv_reg_dmabuf_mr(pd, 0, MIB, 0, buffer->fd, 0));
	assert_nothing_is_locked(pd);
}

TEST_CASE_IF(adapter_is("roce"), an_on_demand_region_does_not_count)
{
	struct ibv_pd *pd = pd_under_the_limit();

	assert_non_null(ibv_reg_mr(pd, memory, sizeof(memory), IBV_ACCESS_ON_DEMAND));
	assert_nothing_is_locked(pd);
}

TEST_CASE_IF(adapter_is("roce") && provider_is_builtin(), a_moved_region_counts_at_its_new_size)
{
	const int moves = IBV_REREG_MR_CHANGE_TRANSLATION;
	struct ibv_pd *pd = pd_under_the_limit();
	struct ibv_mr *mr = ibv_reg_mr(pd, memory, 1, 0);

	assert_int_equal(ibv_rereg_mr(mr, moves, NULL, memory + LIMIT, LIMIT, 0), 0);
	assert_int_equal(ibv_rereg_mr(mr, moves, NULL, memory, LIMIT + 1, 0), IBV_REREG_MR_ERR_CMD);
	assert_refused(ibv_reg_mr(pd, memory, 1, 0), ENOMEM);
	assert_int_equal(ibv_dereg_mr(mr), 0);
	assert_nothing_is_locked(pd);
}
