/* What the adapter says of itself, and which objects and transitions it refuses. */
#include <dlfcn.h>
#include <endian.h>
#include <sys/stat.h>

#include "support/peer.h"

TEST_CASE(the_device_and_its_port_are_a_mana)
{
	struct ibv_context *context = adapter_open(0);
	struct ibv_device_attr device;
	struct ibv_port_attr port;

	assert_int_equal(ibv_query_device(context, &device), 0);
	assert_int_equal(device.vendor_id, 0x1414);
	assert_int_equal(device.vendor_part_id, 3);
	assert_int_equal(device.device_cap_flags, IBV_DEVICE_RC_RNR_NAK_GEN);
	assert_int_equal(device.page_size_cap, 0xc07ff000);
	assert_int_equal(device.max_res_rd_atom, device.max_qp * device.max_qp_rd_atom);
	assert_int_equal(be64toh(device.node_guid) >> 24 & 0xffff, 0xfffe);
	assert_int_equal(ibv_query_port(context, 1, &port), 0);
	assert_int_equal(port.link_layer, IBV_LINK_LAYER_ETHERNET);
	assert_int_equal(port.port_cap_flags, IBV_PORT_CM_SUP | IBV_PORT_IP_BASED_GIDS);
	assert_int_equal(port.max_msg_sz, 16 << 20);
	assert_int_equal(port.active_width, 2);
	assert_int_equal(port.active_speed, 32);
	assert_int_equal(device.atomic_cap, IBV_ATOMIC_NONE);
}

TEST_CASE(gid_0_is_link_local_gid_1_is_the_host_and_the_rest_of_the_table_can_be_empty)
{
	struct ibv_context *context = adapter_open(1);
	struct ibv_gid_entry entry;
	union ibv_gid gid;
	struct stat netdev;

	assert_int_equal(ibv_query_gid_ex(context, 1, 0, &entry, 0), 0);
	assert_hex(entry.gid.raw, "fe800000 00000000 00017fff fe000009");
	assert_int_equal(ibv_query_gid_ex(context, 1, 1, &entry, 0), 0);
	assert_hex(entry.gid.raw, "00000000 00000000 0000ffff 7f000009");
	assert_int_equal(entry.gid_type, IBV_GID_TYPE_ROCE_V2);
	assert_int_not_equal(entry.ndev_ifindex, 0);
	assert_int_equal(ibv_query_gid(context, 1, 15, &gid), 0);
	assert_zeroed(gid.raw, sizeof(gid));
	assert_int_equal(ibv_query_gid_ex(context, 1, 2, &entry, 0), ENODATA);
	assert_int_equal(lstat("/sys/class/infiniband/mana_1/device/net/vsim0", &netdev), 0);
}

TEST_CASE(the_default_host_answers_at_each_of_its_gids)
{
	struct ibv_context *context = adapter_open(0);
	struct ibv_gid_entry entry;

	for (uint8_t index = 0; index < 16 && !ibv_query_gid_ex(context, 1, index, &entry, 0);
	     index++) {
		struct end *end = END(.gid_index = index);

		assert_message_arrives(end, end_join(end, END(.gid_index = index)), 10001);
	}
}

TEST_CASE(what_mana_lacks_is_refused)
{
	struct end *end = END();
	struct ibv_qp_init_attr attr = { .send_cq = end->send_cq,
					 .recv_cq = end->recv_cq,
					 .qp_type = IBV_QPT_UD };
	struct ibv_qp_attr queried;

	assert_refused(ibv_create_qp(end->pd, &attr), EOPNOTSUPP);
	assert_int_equal(ibv_query_qp(end->qp, &queried, IBV_QP_STATE, &attr), EOPNOTSUPP);
	assert_refused(ibv_reg_mr(end->pd, end->memory, 8, ALL_ACCESS | IBV_ACCESS_HUGETLB),
		       EINVAL);
	end_register(end, 8, ALL_ACCESS | IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND);
	end_register(end, 8, ALL_ACCESS | IBV_ACCESS_RELAXED_ORDERING);
}

TEST_CASE(the_ports_speed_cannot_be_queried)
{
	int (*query)(struct ibv_context * context, uint32_t port, uint64_t * speed);
	uint64_t speed;

	*(void **)&query = dlsym(RTLD_DEFAULT, "ibv_query_port_speed");
	assert_non_null(query);
	assert_int_equal(query(adapter_open(0), 1, &speed), EOPNOTSUPP);
}

TEST_CASE(capacities_beyond_the_largest_queues_are_refused)
{
	static const struct ibv_qp_cap too_large[] = {
		{ 1, 1, 31, 1, 0 }, { 1, 1, 1, 16, 0 }, { 4096, 1, 15, 1, 0 }, { 1, 2049, 1, 15, 0 }
	};
	struct end *end = END();
	struct ibv_qp_init_attr attr = { .send_cq = end->send_cq,
					 .recv_cq = end->recv_cq,
					 .qp_type = IBV_QPT_RC };

	for (size_t i = 0; i < ARRAY_SIZE(too_large); i++) {
		attr.cap = too_large[i];
		assert_refused(ibv_create_qp(end->pd, &attr), EINVAL);
	}
	attr.cap = (struct ibv_qp_cap){ 2048, 2048, 15, 15, 0 };
	assert_non_null(ibv_create_qp(end->pd, &attr));
}

TEST_CASE(a_bad_modification_changes_nothing)
{
	struct end *end = END();
	struct end *other = END();
	struct end bad[5];

	end_aim(end, other->own);
	end_advance(end, IBV_QPS_INIT);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		bad[i] = *end;
	bad[0].attr.ah_attr.is_global = 0;
	bad[1].attr.ah_attr.grh.sgid_index = 16;
	bad[2].attr.ah_attr.grh.sgid_index = 1; /* IPv4, which the peer's GID is not */
	bad[3].attr.path_mtu = IBV_MTU_4096 + 1;
	bad[4].attr.max_dest_rd_atomic = 17;
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(end_step(&bad[i], IBV_QPS_RTR), EINVAL);
	assert_int_equal(end_step(end, IBV_QPS_RTS), EINVAL);
	assert_int_equal(qp_move(end->qp, IBV_QPS_RTR), EINVAL);

	assert_message_arrives(end, end_join(end, other), 10001);
	assert_int_equal(qp_move(end->qp, IBV_QPS_SQD), EOPNOTSUPP);
	assert_int_equal(qp_move(end->qp, IBV_QPS_RTS), 0);
	assert_message_arrives(end, other, 10001);
}

TEST_CASE(even_reset_can_go_to_error)
{
	struct end *end = END();

	assert_int_equal(qp_move(end->qp, IBV_QPS_ERR), 0);
	assert_int_equal(qp_move(end->qp, IBV_QPS_ERR), 0);
}

TEST_CASE(a_qp_numbers_high_byte_tells_its_process)
{
	struct end *end = END();

	assert_int_not_equal(peer_fork()->own.qpn >> 16, end->own.qpn >> 16);
}

TEST_CASE(a_destroyed_qps_cqes_find_no_successor)
{
	struct end *keeper = END();

	for (int i = 0; i < 40; i++) {
		struct end *end = END(.beside = keeper, .shares_cqs = true);

		end_connect(end, end->own);
		POST(end, IBV_WR_RDMA_WRITE, .length = 8);
		assert_int_equal(ibv_destroy_qp(end->qp), 0);
	}
	assert_cq_stays_empty(keeper->send_cq);
	assert_message_arrives(keeper, end_join(keeper, END()), 10001);
}
