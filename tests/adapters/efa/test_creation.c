/* Sizes, limits and refusals when objects are made. */
#include "adapters/efa/support/requests.h"
#include "adapters/efa/support/rings.h"

#define ADD_QP(end, ...) qp_add(end, OPTIONS(__VA_ARGS__))

static struct rings rings_of_new(struct end *end, struct efa_options options)
{
	struct ibv_qp *qp = qp_add(end, options);

	assert_non_null(qp);
	return rings_of(qp);
}

TEST_CASE(rq_depth_is_limited_by_its_descriptors)
{
	struct end *end = EFA_END();
	struct rings rings;

	assert_refused(ADD_QP(end, .recv_sges = 3, .recv_depth = 32769), EINVAL);
	assert_refused(ADD_QP(end, .recv_sges = 4), EINVAL);
	if (!provider_since(RELEASE_WIDE))
		return;
	assert_refused(ADD_QP(end, .recv_sges = 3, .recv_depth = 10923), EINVAL);
	rings = rings_of_new(end, OPTIONS(.recv_sges = 3, .recv_depth = 10922));
	assert_int_equal(rings.rq.num_entries * rings.rq.entry_size, 524288);
}

TEST_CASE(depths_are_rounded_up_to_fill_their_rings)
{
	struct end *end = EFA_END();
	struct qp_description shallow = qp_describe(end, OPTIONS(.send_depth = 1));
	struct qp_description odd =
		qp_describe(end, OPTIONS(.send_depth = 100, .recv_depth = 100, .recv_sges = 3));
	struct ibv_qp *qp = qp_add_described(&odd);
	struct rings rings;

	assert_non_null(qp_add_described(&shallow));
	assert_int_equal(shallow.core.cap.max_send_wr, 32);
	assert_non_null(qp);
	assert_int_equal(odd.core.cap.max_send_wr, 128);
	assert_int_equal(odd.core.cap.max_recv_wr, 170);

	if (!provider_since(RELEASE_RINGS))
		return;
	rings = rings_of(qp);
	assert_int_equal(rings.sq.num_entries * rings.sq.entry_size, 8192);
	assert_int_equal(rings.rq.num_entries, 512);
	assert_int_equal(rings.rq.entry_size, 16);
}

TEST_CASE(up_to_32_inline_bytes_fit_a_narrow_wqe)
{
	struct end *end = EFA_END();
	struct rings rings;

	assert_refused(ADD_QP(end, .send_depth = 4097), EINVAL);
	if (!provider_since(RELEASE_RINGS))
		return;
	rings = rings_of_new(end, OPTIONS(.send_depth = 4096, .inline_size = 32));
	assert_int_equal(rings.sq.entry_size, 64);
	assert_int_equal(rings.sq.max_batch, 16);
}

TEST_CASE(wide_wqes_halve_the_depth_and_the_batch)
{
	struct end *end = EFA_END();
	struct rings rings;

	assert_refused(ADD_QP(end, .inline_size = 81), EINVAL);
	if (!provider_since(RELEASE_WIDE))
		return;
	assert_refused(ADD_QP(end, .send_depth = 2049, .inline_size = 33), EINVAL);
	rings = rings_of_new(end,
			     OPTIONS(.send_depth = 2048, .qp_flags = EFADV_QP_FLAGS_INLINE_WRITE));
	assert_int_equal(rings.sq.entry_size, 128);
	assert_int_equal(rings.sq.max_batch, 8);
}

TEST_CASE(ud_has_no_rdma)
{
	static const uint64_t operations[] = { IBV_QP_EX_WITH_RDMA_READ, IBV_QP_EX_WITH_RDMA_WRITE,
					       IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM };
	struct end *end = EFA_END();

	for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
		struct qp_description description = qp_describe(end, OPTIONS(.ud = true));

		description.core.send_ops_flags |= operations[i];
		assert_refused(qp_add_described(&description), EOPNOTSUPP);
	}
}

TEST_CASE(there_are_no_connected_qps_or_shared_receive_queues)
{
	struct end *end = EFA_END();
	struct ibv_srq_init_attr srq = { .attr = { .max_wr = 1, .max_sge = 1 } };
	struct ibv_qp_init_attr rc = { .send_cq = end->send_cq,
				       .recv_cq = end->recv_cq,
				       .cap = { 1, 1, 1, 1, 0 },
				       .qp_type = IBV_QPT_RC };

	assert_refused(ibv_create_qp(end->pd, &rc), EOPNOTSUPP);
	assert_refused(ibv_create_srq(end->pd, &srq), EOPNOTSUPP);
}

TEST_CASE(atomics_and_windows_are_refused_but_relaxed_ordering_is_ignored)
{
	struct end *end = EFA_END();

	assert_refused(mr_add(end, 64, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_ATOMIC),
		       EOPNOTSUPP);
	assert_refused(mr_add(end, 64, IBV_ACCESS_MW_BIND), EOPNOTSUPP);
	assert_refused(mr_add(end, 64, IBV_ACCESS_REMOTE_WRITE), EINVAL);
	assert_non_null(mr_add(end, 64, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_RELAXED_ORDERING));
}

TEST_CASE(inaccessible_memory_cannot_be_registered)
{
	assert_refused(mr_add(EFA_END(), EFA_MEMORY_SIZE + 1, IBV_ACCESS_LOCAL_WRITE), EFAULT);
}

TEST_CASE(a_cq_is_rounded_up_to_a_power_of_two)
{
	struct end *end = EFA_END(.cq_depth = 100);
	struct rings rings;

	assert_int_equal(end->send_cq->cqe, 128);
	assert_refused(ibv_create_cq(end->context, 32769, NULL, NULL, 0), EINVAL);
	if (!provider_since(RELEASE_RINGS))
		return;
	rings = rings_of(end->qp);
	assert_int_equal(rings.send_cq.entry_size, 32);
	assert_int_equal(rings.send_cq.num_entries, 128);
}

TEST_CASE(address_handles_for_one_gid_share_a_number)
{
	struct end_pair pair = EFA_PAIR();
	struct ibv_ah *first = pair.near->ah;

	end_aim(pair.near, pair.far->own);
	assert_int_equal(ah_number(pair.near->ah), ah_number(first));
	assert_int_equal(ibv_destroy_ah(first), 0);
	assert_send_works(pair.near, pair.far);
}

TEST_CASE(an_address_handle_needs_a_link_local_gid)
{
	struct ibv_ah_attr attr = { .grh.dgid.raw = { 0x20, 0x01, 0x0d, 0xb8 },
				    .is_global = 1,
				    .port_num = 1 };

	assert_refused(ibv_create_ah(EFA_END()->pd, &attr), EINVAL);
}

TEST_CASE(the_257th_qp_waits_for_one_to_be_destroyed)
{
	struct end *end = EFA_END();

	for (int live = 1; live < 256; live++)
		assert_non_null(ADD_QP(end, .ud = live % 2));
	assert_refused(ADD_QP(end, .ud = false), ENOMEM);
	end_destroy_qp(end);
	assert_non_null(ADD_QP(end, .ud = false));
}

TEST_CASE(an_object_in_use_cannot_be_destroyed)
{
	struct end_pair pair = EFA_PAIR(.has_channel = true);

	assert_int_equal(ibv_dealloc_pd(pair.near->pd), EBUSY);
	assert_int_equal(ibv_destroy_comp_channel(pair.near->channel), EBUSY);
	if (!provider_since(48)) /* a CQ did not survive a refused destruction */
		return;
	assert_int_equal(ibv_destroy_cq(pair.near->send_cq), EBUSY);
	assert_send_works(pair.near, pair.far);
}
