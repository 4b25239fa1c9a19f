/*
 * The verbs that libibverbs and its provider implement without the kernel. Ours must agree with
 * rdma-core's.
 */
#include <endian.h>

#include "adapters/efa/support/requests.h"

TEST_CASE(the_port_has_one_gid_and_one_pkey)
{
	struct end *end = EFA_END(0);
	struct ibv_gid_entry entries[2];
	union ibv_gid gid;

	assert_int_equal(ibv_query_gid_table(end->context, entries, 2, 0), 1);
	assert_int_equal(ibv_query_gid_ex(end->context, 1, 0, &entries[1], 0), 0);
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
		assert_memory_equal(&entries[i].gid, &end->own.gid, sizeof(gid));
		assert_int_equal(entries[i].gid_type, IBV_GID_TYPE_IB);
		assert_int_equal(entries[i].port_num, 1);
	}
	assert_int_not_equal(ibv_query_gid_ex(end->context, 1, 0, &entries[0], 1), 0);
	assert_int_equal(ibv_query_gid(end->context, 1, 1, &gid), -1);
	assert_int_equal(ibv_get_pkey_index(end->context, 1, htobe16(0xffff)), 0);
	assert_int_equal(ibv_get_pkey_index(end->context, 1, htobe16(0x8001)), -1);
}

TEST_CASE(a_grh_gives_the_way_back)
{
	struct end *end = EFA_END(0);
	struct ibv_wc wc = { .wc_flags = IBV_WC_GRH, .slid = 7, .sl = 3 };
	struct ibv_grh grh = {
		.version_tclass_flow = htobe32(0x62012345),
		.next_hdr = 0x1b,
		.sgid.raw = { 0xfe, 0x80, [15] = 9 },
		.dgid = end->own.gid,
	};
	struct ibv_ah_attr attr;

	assert_int_equal(ibv_init_ah_from_wc(end->context, 1, &wc, &grh, &attr), 0);
	assert_memory_equal(&attr.grh.dgid, &grh.sgid, sizeof(grh.sgid));
	assert_int_equal(attr.grh.flow_label, 0x12345);
	assert_int_equal(attr.grh.traffic_class, 0x20);
	assert_int_equal(attr.dlid, 7);
	assert_int_equal(attr.sl, 3);

	grh.dgid = grh.sgid;
	assert_int_not_equal(ibv_init_ah_from_wc(end->context, 1, &wc, &grh, &attr), 0);
}

TEST_CASE(verbs_that_efa_lacks_refuse)
{
	struct end *end = EFA_END(.ud = true);

	assert_int_equal(ibv_resize_cq(end->send_cq, 1024), EOPNOTSUPP);
	assert_int_equal(ibv_attach_mcast(end->qp, &end->own.gid, 0), EOPNOTSUPP);
	assert_refused(ibv_alloc_mw(end->pd, IBV_MW_TYPE_1), EOPNOTSUPP);
}

TEST_CASE(domains_are_busy_while_they_have_users)
{
	struct ibv_context *context = device_open("efa_0");
	struct ibv_parent_domain_init_attr attr = {
		.pd = ibv_alloc_pd(context),
		.td = ibv_alloc_td(context, &(struct ibv_td_init_attr){ 0 }),
	};
	struct ibv_pd *parent = ibv_alloc_parent_domain(context, &attr);
	struct ibv_parent_domain_init_attr nested = { .pd = parent };
	struct ibv_cq_init_attr_ex cq_attr = { .cqe = 8, .comp_mask = IBV_CQ_INIT_ATTR_MASK_PD };
	struct ibv_cq_ex *cq;

	assert_non_null(parent);
	assert_refused(ibv_alloc_parent_domain(context, &nested), EINVAL);
	cq_attr.parent_domain = attr.pd;
	assert_refused(ibv_create_cq_ex(context, &cq_attr), EINVAL);
	cq_attr.parent_domain = parent;
	cq = ibv_create_cq_ex(context, &cq_attr);
	assert_non_null(cq);

	assert_int_equal(ibv_dealloc_pd(parent), EBUSY);
	assert_int_equal(ibv_destroy_cq(ibv_cq_ex_to_cq(cq)), 0);
	assert_int_equal(ibv_dealloc_td(attr.td), EBUSY);
	assert_int_equal(ibv_dealloc_pd(attr.pd), EBUSY);
	assert_int_equal(ibv_dealloc_pd(parent), 0);
	assert_int_equal(ibv_dealloc_td(attr.td), 0);
	assert_int_equal(ibv_dealloc_pd(attr.pd), 0);
}
