/* What the default device says about itself and its objects. */
#include "adapters/efa/support/end.h"

TEST_CASE(efadv_reports_limits_and_capabilities)
{
	struct efadv_device_attr attr = efa_attributes(device_open("efa_0"));

	assert_int_equal(attr.max_sq_wr, 4096);
	assert_int_equal(attr.max_rq_wr, 32768);
	assert_int_equal(attr.max_sq_sge, 2);
	assert_int_equal(attr.max_rq_sge, 3);
	assert_int_equal(attr.inline_buf_size, 32);
	assert_int_equal(attr.inline_buf_size_ex, provider_since(RELEASE_WIDE) ? 80 : 0);
	assert_int_equal(attr.device_caps, known_capabilities());
	assert_int_equal(attr.max_rdma_size, 1073741824);
}

TEST_CASE(a_caller_with_no_room_for_the_rdma_size_is_told_of_no_rdma)
{
	struct ibv_context *context = device_open("efa_0");
	struct efadv_device_attr attr = { .max_rdma_size = 7 };

	assert_int_equal(efadv_query_device(context, &attr, 28), 0);
	assert_int_equal(attr.device_caps, known_capabilities() & 0x76);
	assert_int_equal(attr.max_rdma_size, 7);
	assert_int_equal(efadv_query_device(context, &attr, provider_since(RELEASE_WIDE) ? 22 : 20),
			 EINVAL);
}

TEST_CASE(direct_verbs_refuse_another_vendors_device)
{
	static struct {
		struct ibv_device device;
		uint8_t private_part[512];
	} foreign;
	struct verbs_context extended = { .context = { .device = &foreign.device,
						       .abi_compat = __VERBS_ABI_IS_EXTENDED } };
	struct efadv_device_attr attr;

	assert_int_equal(efadv_query_device(&extended.context, &attr, sizeof(attr)), EOPNOTSUPP);
}

TEST_CASE(verbs_report_the_device_limits)
{
	struct ibv_context *context = device_open("efa_0");
	struct ibv_device_attr attr;

	assert_int_equal(context->device->node_type, IBV_NODE_UNSPECIFIED);
	assert_int_equal(context->device->transport_type, IBV_TRANSPORT_UNSPECIFIED);
	assert_int_equal(ibv_query_device(context, &attr), 0);
	assert_int_equal(attr.vendor_id, 0x1d0f);
	assert_int_equal(attr.vendor_part_id, 0xefa1);
	assert_int_equal(attr.max_qp, 256);
	assert_int_equal(attr.max_qp_wr, 4096);
	assert_int_equal(attr.max_sge, 2);
	assert_int_equal(attr.max_sge_rd, 1);
	assert_int_equal(attr.max_cqe, 32768);
	assert_int_equal(attr.max_mr_size, UINT64_C(96) << 30);
	assert_int_equal(attr.max_srq, 0);
	assert_int_equal(attr.atomic_cap, IBV_ATOMIC_NONE);
}

TEST_CASE(the_port_is_active_with_one_gid_and_one_pkey)
{
	struct ibv_context *context = device_open("efa_0");
	struct ibv_port_attr attr;
	union ibv_gid gid;
	uint16_t pkey;

	assert_int_equal(ibv_query_port(context, 1, &attr), 0);
	assert_int_equal(attr.state, IBV_PORT_ACTIVE);
	assert_int_equal(attr.max_msg_sz, 8928);
	assert_int_equal(attr.active_mtu, IBV_MTU_4096);
	assert_int_equal(attr.lmc, 1);
	assert_int_equal(attr.link_layer, IBV_LINK_LAYER_UNSPECIFIED);
	assert_int_equal(attr.gid_tbl_len, 1);
	assert_int_equal(attr.pkey_tbl_len, 1);
	assert_int_equal(ibv_query_port(context, 2, &attr), EINVAL);

	assert_int_equal(ibv_query_gid(context, 1, 0, &gid), 0);
	assert_hex(gid.raw, "fe80 0000 0000 0000");
	assert_int_equal(ibv_query_pkey(context, 1, 0, &pkey), 0);
	assert_int_equal(pkey, 0xffff);
}

#define SQ_DEPTH(context, ...)                                                                     \
	efadv_get_max_sq_depth(context, &(struct efadv_sq_depth_attr){ __VA_ARGS__ }, 24)

TEST_CASE_SINCE(RELEASE_WIDE, wide_wqes_halve_the_deepest_sq)
{
	struct ibv_context *context = device_open("efa_0");

	assert_int_equal(SQ_DEPTH(context, .max_inline_data = 32), 4096);
	assert_int_equal(SQ_DEPTH(context, .max_inline_data = 33), 2048);
	assert_int_equal(SQ_DEPTH(context, .max_inline_data = 80), 2048);
	assert_int_equal(SQ_DEPTH(context, .flags = EFADV_SQ_DEPTH_ATTR_INLINE_WRITE), 2048);
	assert_int_equal(SQ_DEPTH(context, .flags = 2), 4096);
}

TEST_CASE_SINCE(RELEASE_WIDE, an_impossible_sq_has_no_depth)
{
	struct ibv_context *context = device_open("efa_0");
	struct efadv_sq_depth_attr valid = { 0 };

	assert_int_equal(SQ_DEPTH(context, .max_inline_data = 81), -EINVAL);
	assert_int_equal(SQ_DEPTH(context, .max_send_sge = 3), -EINVAL);
	assert_int_equal(SQ_DEPTH(context, .max_rdma_sge = 2), -EINVAL);
	assert_int_equal(SQ_DEPTH(context, .comp_mask = 1), -EINVAL);
	assert_int_equal(efadv_get_max_sq_depth(context, &valid, 20), -EINVAL);
}

TEST_CASE_SINCE(RELEASE_WIDE, the_deepest_rq_is_shared_among_its_sges)
{
	static const int depths[] = { [1] = 32768, 16384, 10922, -EINVAL };
	struct ibv_context *context = device_open("efa_0");

	for (uint32_t sges = 1; sges < ARRAY_SIZE(depths); sges++) {
		struct efadv_rq_depth_attr attr = { .max_recv_sge = sges };

		assert_int_equal(efadv_get_max_rq_depth(context, &attr, sizeof(attr)),
				 depths[sges]);
	}
}

TEST_CASE_SINCE(RELEASE_QUERY_MR, host_memory_has_no_interconnect_ids)
{
	struct efadv_mr_attr attr = { .ic_id_validity = 7 };
	struct end *end = EFA_END();

	assert_int_equal(efadv_query_mr(end->mr, &attr, sizeof(attr)), 0);
	assert_int_equal(attr.ic_id_validity, 0);
	assert_int_equal(efadv_query_mr(end->mr, &attr, 14), EINVAL);
}
