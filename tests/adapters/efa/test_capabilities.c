/* Each key takes away its feature and no other. CMakeLists.txt gives the devices in this order. */
#include "adapters/efa/support/requests.h"

#define WITH_EVERYTHING "efa_0"
#define WITHOUT_READ "efa_1"
#define WITHOUT_WRITE "efa_2"
#define WITHOUT_WIDE_WQES "efa_3"
#define WITHOUT_UNSOLICITED "efa_4"

static void assert_lacks_only(const struct end *end, uint32_t capabilities)
{
	assert_int_equal(efa_attributes(end->context).device_caps,
			 known_capabilities() & ~capabilities);
}

static void assert_access_refused(const struct end *end, unsigned access)
{
	uint64_t refusals = device_counter(end->context, "reg_mr_err");

	assert_non_null(mr_add(EFA_END(.device = WITH_EVERYTHING), 64, access));
	assert_refused(mr_add(end, 64, access), EOPNOTSUPP);
	assert_int_equal(device_counter(end->context, "reg_mr_err"), refusals + 1);
}

static void assert_operation_refused(const struct end *end, uint64_t operation)
{
	struct qp_description description = qp_describe(end, OPTIONS());

	description.core.send_ops_flags |= operation;
	assert_refused(qp_add_described(&description), EOPNOTSUPP);
}

TEST_CASE(without_read_nothing_is_registered_or_created_for_it)
{
	struct end_pair pair = EFA_PAIR(.device = WITHOUT_READ);

	assert_lacks_only(pair.near, EFADV_DEVICE_ATTR_CAPS_RDMA_READ);
	assert_access_refused(pair.near, IBV_ACCESS_REMOTE_READ);
	assert_operation_refused(pair.near, IBV_QP_EX_WITH_RDMA_READ);
	if (!provider_since(RELEASE_WRITE))
		return;
	assert_int_equal(efa_attributes(pair.near->context).max_rdma_size, 1 << 30);
	assert_transfer(pair.near, pair.far, REQUEST(IBV_WR_RDMA_WRITE, .length = 100000));
}

TEST_CASE(without_write_nothing_is_registered_or_created_for_it)
{
	struct end_pair pair = EFA_PAIR(.device = WITHOUT_WRITE);

	assert_lacks_only(pair.near, EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE |
					     EFADV_DEVICE_ATTR_CAPS_UNSOLICITED_WRITE_RECV);
	assert_access_refused(pair.near, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
	assert_operation_refused(pair.near, IBV_QP_EX_WITH_RDMA_WRITE);
	assert_operation_refused(pair.near, IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM);
	assert_transfer(pair.near, pair.far, REQUEST(IBV_WR_RDMA_READ, .length = 100000));
	if (!provider_since(RELEASE_WIDE))
		return;
	assert_refused(qp_add(pair.near, OPTIONS(.qp_flags = EFADV_QP_FLAGS_INLINE_WRITE)),
		       EOPNOTSUPP);
}

TEST_CASE(without_wide_wqes_the_inline_size_is_the_legacy_one)
{
	struct end_pair pair = EFA_PAIR(.device = WITHOUT_WIDE_WQES, .inline_size = 32);

	assert_lacks_only(pair.near, 0);
	assert_refused(qp_add(pair.near, OPTIONS(.inline_size = 33)), EINVAL);
	assert_transfer(pair.near, pair.far, REQUEST(IBV_WR_SEND, .is_inline = true, .length = 32));
	if (!provider_since(RELEASE_WIDE))
		return;
	assert_int_equal(efa_attributes(pair.near->context).inline_buf_size_ex, 32);
	assert_refused(qp_add(pair.near, OPTIONS(.qp_flags = EFADV_QP_FLAGS_INLINE_WRITE)), EINVAL);
}

TEST_CASE(without_unsolicited_receives_neither_qp_nor_cq_can_ask_for_them)
{
	struct end *end = EFA_END(.device = WITHOUT_UNSOLICITED);
	struct efadv_cq_init_attr efa = { .wc_flags = EFADV_WC_EX_WITH_IS_UNSOLICITED };
	struct ibv_cq_init_attr_ex core = { .cqe = 1 };

	assert_lacks_only(end, EFADV_DEVICE_ATTR_CAPS_UNSOLICITED_WRITE_RECV);
	assert_refused(efadv_create_cq(end->context, &core, &efa, sizeof(efa)), EOPNOTSUPP);
	if (!provider_since(RELEASE_UNSOLICITED))
		return;
	assert_refused(qp_add(end, OPTIONS(.qp_flags = EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV)),
		       EOPNOTSUPP);
}

static void assert_mismatch(const char *device, enum ibv_wr_opcode opcode)
{
	struct end_pair pair = pair_of(EFA_END(), EFA_END(.device = device));

	POST(pair.near, opcode, .length = 8);
	assert_failure(cq_next(pair.near->send_cq), IBV_WC_REM_INV_REQ_ERR, 18);
	assert_send_works(pair.near, pair.far);
}

TEST_CASE_SINCE(RELEASE_WRITE, an_operation_that_the_target_lacks_is_a_feature_mismatch)
{
	assert_mismatch(WITHOUT_READ, IBV_WR_RDMA_READ);
	assert_mismatch(WITHOUT_WRITE, IBV_WR_RDMA_WRITE);
}
