/* What the adapter says of itself. The last three adapters have max_qp_wrs set. */
#include <endian.h>

#include "support/fixture.h"

static struct ibv_device_attr attributes_of(unsigned adapter)
{
	struct ibv_device_attr attr;

	assert_int_equal(ibv_query_device(adapter_open(adapter), &attr), 0);
	return attr;
}

TEST_CASE(the_device_is_an_omni_path_adapter)
{
	struct ibv_device_attr attr = attributes_of(0);

	assert_int_equal(attr.vendor_id, 0x1175);
	assert_int_equal(attr.vendor_part_id, 9456);
	assert_int_equal(attr.hw_ver, 0x10);
	assert_string_equal(attr.fw_ver, "1.27.0");
	assert_int_equal(attr.device_cap_flags, 0x00203d06);
	assert_int_equal(attr.atomic_cap, IBV_ATOMIC_GLOB);
	assert_int_equal(attr.phys_port_cnt, 1);
	assert_int_equal(adapter_open(0)->device->transport_type, IBV_TRANSPORT_IB);
}

TEST_CASE(the_limits_are_the_drivers_defaults)
{
	struct ibv_device_attr attr = attributes_of(0);
	const int limits[][2] = {
		{ attr.max_qp, 32768 },
		{ attr.max_qp_wr, 16383 },
		{ attr.max_sge, 96 },
		{ attr.max_sge_rd, 96 },
		{ attr.max_qp_rd_atom, 16 },
		{ attr.max_qp_init_rd_atom, 255 },
		{ attr.max_res_rd_atom, 0 },
		{ attr.max_cq, 131071 },
		{ attr.max_cqe, 3145727 },
		{ attr.max_mr, 65536 },
		{ attr.max_mw, 0 },
		{ attr.max_pd, 65535 },
		{ attr.max_ah, 65535 },
		{ attr.max_pkeys, 16 },
		{ attr.max_srq, 1024 },
		{ attr.max_srq_wr, 131071 },
		{ attr.max_srq_sge, 128 },
		{ attr.max_mcast_grp, 16384 },
		{ attr.max_mcast_qp_attach, 16 },
		{ attr.max_total_mcast_qp_attach, 262144 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		assert_int_equal(limits[i][0], limits[i][1]);
	assert_int_equal(attr.max_mr_size, UINT64_MAX);
	assert_int_equal(attr.page_size_cap, 0x1000);
}

TEST_CASE(max_qp_wr_stays_below_the_invalid_index)
{
	assert_int_equal((uint32_t)attributes_of(2).max_qp_wr, 0xfffffffe);
	assert_int_equal((uint32_t)attributes_of(3).max_qp_wr, 0xfffffffe);
	assert_int_equal(attributes_of(4).max_qp_wr, 100);
}

TEST_CASE(max_qp_wrs_bounds_the_queues)
{
	struct end *small = END(.adapter = 4, .depth = 100);
	struct ibv_qp_init_attr attr = { .send_cq = small->send_cq,
					 .recv_cq = small->recv_cq,
					 .cap = { 101, 1, 1, 1, 0 },
					 .qp_type = IBV_QPT_RC };

	assert_refused(ibv_create_qp(small->pd, &attr), EINVAL);
	assert_int_equal(
		qp_query(END(.adapter = 2, .depth = 20000)->qp, IBV_QP_CAP).cap.max_send_wr, 20000);
}

TEST_CASE(the_port_is_active_at_100_gbps)
{
	struct ibv_context *context = adapter_open(0);
	struct ibv_port_attr port;

	assert_int_equal(ibv_query_port(context, 1, &port), 0);
	assert_int_equal(port.state, IBV_PORT_ACTIVE);
	assert_int_equal(port.link_layer, IBV_LINK_LAYER_INFINIBAND);
	assert_int_equal(port.max_mtu, IBV_MTU_4096);
	assert_int_equal(port.active_mtu, IBV_MTU_4096);
	assert_int_equal(port.max_msg_sz, UINT32_C(1) << 31);
	assert_int_equal(port.port_cap_flags, 0x00400020);
	assert_int_equal(port.active_width, 2);
	assert_int_equal(port.active_speed, 32);
	assert_int_equal(port.gid_tbl_len, 5);
	assert_int_equal(port.pkey_tbl_len, 16);
	assert_int_equal(port.lmc, 0);
	assert_int_equal(ibv_query_port(context, 2, &port), EINVAL);
}

TEST_CASE(a_lid_is_the_low_14_bits_of_the_address)
{
	assert_int_equal(END()->own.lid, 1);
	assert_int_equal(END(.adapter = 1)->own.lid, 2);
	assert_int_equal(END(.adapter = 4)->own.lid, 0x105);
}

TEST_CASE(adapters_have_their_own_guid_and_the_first_ones_image)
{
	struct ibv_device_attr first = attributes_of(0);
	struct ibv_device_attr second = attributes_of(1);

	assert_int_equal(be64toh(second.node_guid) >> 40, 0x001175);
	assert_int_not_equal(second.node_guid, first.node_guid);
	assert_int_equal(first.sys_image_guid, first.node_guid);
	assert_int_equal(second.sys_image_guid, first.node_guid);
}

TEST_CASE(every_gid_and_pkey_can_be_read)
{
	struct ibv_context *context = adapter_open(0);
	union ibv_gid gid;
	__be16 pkey;

	for (int i = 0; i < 5; i++) {
		assert_int_equal(ibv_query_gid(context, 1, i, &gid), 0);
		assert_int_equal(be64toh(gid.global.subnet_prefix), UINT64_C(0xfe80) << 48);
		assert_int_equal(gid.global.interface_id,
				 i ? 0 : ibv_get_device_guid(context->device));
	}
	for (int i = 0; i < 16; i++) {
		assert_int_equal(ibv_query_pkey(context, 1, i, &pkey), 0);
		assert_int_equal(pkey, i ? 0 : 0xffff);
	}
	assert_int_not_equal(ibv_query_pkey(context, 1, 16, &pkey), 0);
}
