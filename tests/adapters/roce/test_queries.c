/* What roce says of itself, the sizes that it grants, and what it refuses to make. */
#include <dlfcn.h>
#include <fcntl.h>
#include <infiniband/efadv.h>
#include <stdio.h>
#include <unistd.h>

#include "operations.h"

static void assert_file(const char *name, const char *expected)
{
	char path[128];
	char text[64] = "";
	int fd;

	(void)snprintf(path, sizeof(path), "/sys/class/infiniband/roce_0/%s", name);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	assert_true(fd >= 0 && read(fd, text, sizeof(text) - 1) > 0);
	close(fd);
	assert_string_equal(text, expected);
}

/* 1. Every provider binds the device, whose name does not start with "rxe". */
TEST_CASE(the_provider_binds_the_device_by_its_driver_id)
{
	struct ibv_context *context = device_open("roce_0");

	assert_int_equal(context->device->node_type, IBV_NODE_CA);
	assert_int_equal(context->device->transport_type, IBV_TRANSPORT_IB);
	assert_file("node_desc", "rxe\n");
	assert_file("parent", "lo\n");
}

/* 2. features/addressing checks active_mtu on an interface of 1500 bytes. */
TEST_CASE(the_limits_are_those_of_soft_roce)
{
	struct ibv_device_attr_ex all;
	const struct ibv_device_attr *attr = &all.orig_attr;

	assert_int_equal(ibv_query_device_ex(adapter_open(0), NULL, &all), 0);
	assert_int_equal(attr->device_cap_flags, 0x01223c76);
	assert_int_equal(all.device_cap_flags_ex >> 32, 7 << 6);
	assert_int_equal(attr->vendor_id, 0xffffff);
	assert_int_equal(attr->node_guid, attr->sys_image_guid);
	assert_int_equal(attr->max_qp, 1048560);
	assert_int_equal(attr->max_qp_wr, 1048576);
	assert_int_equal(attr->max_sge, 32);
	assert_int_equal(attr->max_sge_rd, 32);
	assert_int_equal(attr->max_cq, 1048576);
	assert_int_equal(attr->max_pd, 1048576);
	assert_int_equal(attr->max_mr, 524287);
	assert_int_equal(attr->max_mw, 524287);
	assert_int_equal(attr->max_mr_size, UINT64_MAX);
	assert_int_equal(attr->page_size_cap, 0xfffff000);
	assert_int_equal(attr->max_res_rd_atom, 258048);
	assert_int_equal(attr->max_srq, 917503);
	assert_int_equal(attr->max_srq_wr, 1048576);
	assert_int_equal(attr->max_srq_sge, 27);
	assert_int_equal(attr->max_ah, 32767);
	assert_int_equal(attr->max_mcast_grp, 8192);
	assert_int_equal(attr->max_mcast_qp_attach, 56);
	assert_int_equal(attr->max_total_mcast_qp_attach, 458752);
	assert_int_equal(attr->atomic_cap, IBV_ATOMIC_HCA);
	assert_int_equal(attr->max_pkeys, 64);
	assert_int_equal(attr->local_ca_ack_delay, 15);
	assert_int_equal(all.odp_caps.general_caps, IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT);
	assert_int_equal(all.odp_caps.per_transport_caps.rc_odp_caps, 0xff);
	assert_int_equal(all.odp_caps.per_transport_caps.uc_odp_caps, 0);
	assert_int_equal(all.odp_caps.per_transport_caps.ud_odp_caps, 0x23);
}

TEST_CASE(the_port_is_ethernet)
{
	const struct end *end = END();

	assert_int_equal(end->port.state, IBV_PORT_ACTIVE);
	assert_int_equal(end->port.link_layer, IBV_LINK_LAYER_ETHERNET);
	assert_int_equal(end->port.lid, 0);
	assert_int_equal(end->port.max_mtu, IBV_MTU_4096);
	assert_int_equal(end->port.active_mtu, IBV_MTU_4096);
	assert_int_equal(end->port.pkey_tbl_len, 1);
	assert_true(end->port.port_cap_flags & IBV_PORT_CM_SUP);
}

/* Departures: read depth, message size, GID table, completion vectors and the PCI parent. */
TEST_CASE(some_limits_are_those_of_a_card)
{
	struct end *end = END();

	assert_int_equal(end->limits.max_qp_rd_atom, 16);
	assert_int_equal(end->limits.max_qp_init_rd_atom, 16);
	assert_int_equal(end->port.max_msg_sz, 1 << 30);
	assert_int_equal(end->port.gid_tbl_len, 256);
	assert_int_equal(end->context->num_comp_vectors, 8);
	assert_non_null(ibv_create_cq(end->context, 1, NULL, NULL, 7));
	assert_refused(ibv_create_cq(end->context, 1, NULL, NULL, 8), EINVAL);
	assert_file("device/vendor", "0x1234\n");
	assert_file("device/device", "0x4791\n");

	end_aim(end, end->own);
	end_advance(end, IBV_QPS_INIT);
	end->attr.max_dest_rd_atomic = 17;
	assert_int_equal(end_step(end, IBV_QPS_RTR), EINVAL);
	end->attr.max_dest_rd_atomic = 5;
	assert_int_equal(end_step(end, IBV_QPS_RTR), 0);
	end->attr.max_rd_atomic = 17;
	assert_int_equal(end_step(end, IBV_QPS_RTS), EINVAL);
	assert_int_equal(qp_query(end->qp, IBV_QP_MAX_DEST_RD_ATOMIC).max_dest_rd_atomic, 8);
}

static int granted_cqes(struct ibv_context *context, int asked)
{
	struct ibv_cq *cq = ibv_create_cq(context, asked, NULL, NULL, 0);

	assert_non_null(cq);
	return cq->cqe;
}

/* 3. This adapter has Soft-RoCE's limit, from the key max_cqe. */
TEST_CASE(a_cq_holds_one_less_than_a_power_of_two)
{
	struct ibv_context *context = adapter_open(2);

	assert_int_equal(granted_cqes(context, 100), 127);
	assert_int_equal(granted_cqes(context, 128), 255);
	assert_int_equal(granted_cqes(context, 32767), 32767);
	assert_refused(ibv_create_cq(context, 0, NULL, NULL, 0), EINVAL);
	assert_refused(ibv_create_cq(context, 32768, NULL, NULL, 0), EINVAL);
}

TEST_CASE(the_deepest_cq_is_the_one_that_the_adapter_reports)
{
	const struct end *end = END();

	assert_int_equal(END(.adapter = 2)->limits.max_cqe, 32767);
	assert_int_equal(granted_cqes(end->context, end->limits.max_cqe), end->limits.max_cqe);
	assert_refused(ibv_create_cq(end->context, end->limits.max_cqe + 1, NULL, NULL, 0), EINVAL);
}

static struct ibv_qp_init_attr qp_attr_for(const struct end *end, uint32_t sges,
					   uint32_t inline_size)
{
	return (struct ibv_qp_init_attr){ .send_cq = end->send_cq,
					  .recv_cq = end->recv_cq,
					  .cap = { 10, 16, sges, 1, inline_size },
					  .qp_type = IBV_QPT_RC };
}

/* 4. Departure: the last row, where Soft-RoCE grants 1 SGE and 16 bytes. */
TEST_CASE(sges_and_inline_bytes_share_a_wqe)
{
	static const uint32_t rows[][4] = {
		{ 1, 100, 6, 100 }, { 4, 0, 4, 64 }, { 32, 512, 32, 512 }, { 1, 0, 3, 60 }
	};
	const struct end *end = END();
	struct ibv_qp_init_attr attr;

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		attr = qp_attr_for(end, rows[i][0], rows[i][1]);
		assert_non_null(ibv_create_qp(end->pd, &attr));
		assert_int_equal(attr.cap.max_send_sge, rows[i][2]);
		assert_int_equal(attr.cap.max_inline_data, rows[i][3]);
		assert_int_equal(attr.cap.max_send_wr, 15);
		assert_int_equal(attr.cap.max_recv_wr, 31);
	}
	attr = qp_attr_for(end, 1, 513);
	assert_refused(ibv_create_qp(end->pd, &attr), EINVAL);
	attr = qp_attr_for(end, 33, 0);
	assert_refused(ibv_create_qp(end->pd, &attr), EINVAL);
}

/* 10. */
TEST_CASE(operations_that_a_qp_lacks_are_refused)
{
	const struct end *end = END();
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = end->send_cq,
		.recv_cq = end->recv_cq,
		.cap = { 1, 1, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = end->pd,
		.send_ops_flags = IBV_QP_EX_WITH_TSO,
	};

	assert_refused(ibv_create_qp_ex(end->context, &attr), EOPNOTSUPP);
	attr.qp_type = IBV_QPT_UC;
	attr.send_ops_flags = IBV_QP_EX_WITH_RDMA_READ;
	assert_refused(ibv_create_qp_ex(end->context, &attr), EOPNOTSUPP);
	attr.qp_type = IBV_QPT_UD;
	attr.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE;
	assert_refused(ibv_create_qp_ex(end->context, &attr), EOPNOTSUPP);
}

TEST_CASE(xrc_and_raw_packets_are_refused)
{
	const struct end *end = END();
	struct ibv_qp_init_attr attr = qp_attr_for(end, 1, 0);
	struct ibv_xrcd_init_attr domain = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
		.fd = -1,
		.oflags = O_CREAT,
	};

	assert_refused(ibv_open_xrcd(end->context, &domain), EOPNOTSUPP);
	attr.qp_type = IBV_QPT_XRC_SEND;
	assert_refused(ibv_create_qp(end->pd, &attr), EOPNOTSUPP);
	attr.qp_type = IBV_QPT_RAW_PACKET;
	assert_refused(ibv_create_qp(end->pd, &attr), EOPNOTSUPP);
}

TEST_CASE(direct_verbs_of_vendors_are_refused)
{
	struct ibv_context *context = adapter_open(0);
	void *mlx5 = dlopen("libmlx5.so.1", RTLD_NOW);
	int (*mlx5dv_query_device)(struct ibv_context * context, void *attr);
	struct efadv_device_attr efa;

	assert_int_equal(efadv_query_device(context, &efa, sizeof(efa)), EOPNOTSUPP);
	if (!mlx5)
		fail_msg("%s", dlerror());
	mlx5dv_query_device = dlsym(mlx5, "mlx5dv_query_device");
	assert_int_equal(mlx5dv_query_device(context, suite_alloc(1024)), EOPNOTSUPP);
}

/* 15. The built-in provider has these: see test_card_verbs.c. */
TEST_CASE_IF(!provider_since(UINT32_MAX), the_stock_provider_has_no_timestamps_or_rereg)
{
	const struct end *end = END();
	struct ibv_cq_init_attr_ex attr = { .cqe = 1,
					    .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP };

	assert_refused(ibv_create_cq_ex(end->context, &attr), EOPNOTSUPP);
	assert_int_equal(ibv_rereg_mr(end->mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
				      IBV_ACCESS_LOCAL_WRITE),
			 IBV_REREG_MR_ERR_CMD);
}
