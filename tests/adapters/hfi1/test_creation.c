/* Making and destroying objects: what is granted, what is refused, and what it costs. */
#include <sys/resource.h>

#include "support/fixture.h"

static struct ibv_qp_init_attr like(const struct end *end, struct ibv_qp_cap cap)
{
	return (struct ibv_qp_init_attr){
		.send_cq = end->send_cq, .recv_cq = end->recv_cq, .cap = cap, .qp_type = IBV_QPT_RC
	};
}

TEST_CASE(a_qp_gets_its_sizes_but_no_inline_data)
{
	struct end *end = END();
	struct ibv_qp_init_attr attr = like(end, (struct ibv_qp_cap){ 5, 7, 3, 2, 64 });
	const struct ibv_qp_cap granted = { 5, 7, 3, 2, 0 };
	struct ibv_qp *qp = ibv_create_qp(end->pd, &attr);
	struct ibv_qp_attr queried = qp_query(qp, IBV_QP_CAP);

	assert_memory_equal(&attr.cap, &granted, sizeof(granted));
	assert_memory_equal(&queried.cap, &granted, sizeof(granted));
}

TEST_CASE(sizes_over_the_limits_are_refused)
{
	static const struct ibv_qp_cap caps[] = { { 16384, 1, 1, 1, 0 },
						  { 1, 16384, 1, 1, 0 },
						  { 1, 1, 97, 1, 0 },
						  { 1, 1, 1, 97, 0 },
						  { 0 } };
	struct end *end = END();

	for (size_t i = 0; i < ARRAY_SIZE(caps); i++) {
		struct ibv_qp_init_attr attr = like(end, caps[i]);

		assert_refused(ibv_create_qp(end->pd, &attr), EINVAL);
	}
	assert_refused(ibv_create_cq(end->context, 0, NULL, NULL, 0), EINVAL);
	assert_refused(ibv_create_cq(end->context, 3145728, NULL, NULL, 0), EINVAL);
}

static long peak_kib(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_maxrss;
}

/* These would take 450 MiB. */
TEST_CASE(the_largest_queues_cost_no_memory_until_used)
{
	struct end *end = END();
	struct ibv_qp_init_attr qp = like(end, (struct ibv_qp_cap){ 16383, 16383, 96, 96, 0 });
	struct ibv_srq_init_attr srq = { .attr = { 131071, 128, 0 } };
	long before_kib = peak_kib();

	assert_non_null(ibv_create_cq(end->context, 3145727, NULL, NULL, 0));
	assert_non_null(ibv_create_qp(end->pd, &qp));
	assert_non_null(ibv_create_srq(end->pd, &srq));
	assert_in_range(peak_kib() - before_kib, 0, 16 * 1024);
}

TEST_CASE(other_kinds_of_queue_do_not_exist)
{
	struct end *end = END();
	struct ibv_qp_init_attr raw = like(end, (struct ibv_qp_cap){ 1, 1, 1, 1, 0 });
	struct ibv_qp_init_attr_ex extended = {
		.send_cq = end->send_cq,
		.recv_cq = end->recv_cq,
		.cap = raw.cap,
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = end->pd,
	};

	raw.qp_type = IBV_QPT_DRIVER;
	assert_refused(ibv_create_qp(end->pd, &raw), EOPNOTSUPP);
	assert_refused(ibv_create_qp_ex(end->context, &extended), EOPNOTSUPP);
	assert_refused(ibv_create_cq_ex(end->context, &(struct ibv_cq_init_attr_ex){ .cqe = 1 }),
		       EOPNOTSUPP);
	assert_refused(ibv_alloc_mw(end->pd, IBV_MW_TYPE_1), EOPNOTSUPP);
}

TEST_CASE(a_key_has_a_generation_and_a_zero_low_byte)
{
	struct end *end = END();
	uint32_t previous = 0;

	for (int i = 0; i < 600; i++) {
		struct ibv_mr *mr = ibv_reg_mr(end->pd, end->memory, 1, 0);

		assert_int_equal(mr->lkey, mr->rkey);
		assert_int_equal(mr->lkey & 0xff, 0);
		assert_int_not_equal(mr->lkey & 0xff00, 0);
		assert_int_not_equal(mr->lkey & 0xff00, previous & 0xff00);
		previous = mr->lkey;
		assert_int_equal(ibv_dereg_mr(mr), 0);
	}
}

TEST_CASE(srqs_run_out_at_their_limit)
{
	struct ibv_pd *pd = ibv_alloc_pd(adapter_open(0));
	struct ibv_srq_init_attr attr = { .attr = { 1, 1, 0 } };
	struct ibv_srq *last = NULL;

	for (int i = 0; i < 1024; i++)
		assert_non_null(last = ibv_create_srq(pd, &attr));
	assert_refused(ibv_create_srq(pd, &attr), ENOMEM);
	assert_int_equal(ibv_destroy_srq(last), 0);
	assert_non_null(ibv_create_srq(pd, &attr));
}

TEST_CASE(bad_address_handles_are_refused)
{
	struct ibv_ah_attr attrs[] = {
		{ .dlid = 0xc001, .port_num = 1 },
		{ .dlid = 1, .port_num = 2 },
		{ .dlid = 1, .sl = 32, .port_num = 1 },
		{ .dlid = 1, .static_rate = 1, .port_num = 1 },
		{ .dlid = 1, .is_global = 1, .grh.sgid_index = 5, .port_num = 1 },
	};
	struct ibv_pd *pd = ibv_alloc_pd(adapter_open(0));

	for (size_t i = 0; i < ARRAY_SIZE(attrs); i++)
		assert_refused(ibv_create_ah(pd, &attrs[i]), EINVAL);
}
