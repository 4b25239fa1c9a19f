/* Datagram ports and multicast groups, which only an adapter with UD QPs has. */
#include "conformance/cm/ids.h"
#include "support/traits.h"

#define GROUP "239.1.2.3"

enum {
	SERVER_QPN = 0x456,
	SIDR_NO_LISTENER = 1,
	SIDR_REJECTED = 2,
};

static struct rdma_cm_id *datagram_id(uint16_t port)
{
	struct rdma_cm_id *id = id_open(channel_open(), RDMA_PS_UDP);

	assert_ok(rdma_bind_addr(id, address_of(HOST, port)));
	return id;
}

static bool has_ud_qps(void)
{
	struct rdma_cm_id *id = datagram_id(0);
	struct ibv_qp_init_attr attr = { .qp_type = IBV_QPT_UD, .cap = { 1, 1, 1, 1, 0 } };

	return rdma_create_qp(id, NULL, &attr) == 0;
}

static struct rdma_cm_id *ask(uint16_t port)
{
	struct rdma_conn_param param = { .private_data = "who", .private_data_len = 4 };
	struct rdma_cm_id *id = datagram_id(0);

	id_resolve(id, HOST, port);
	return rdma_connect(id, &param) ? NULL : id;
}

TEST_CASE(a_datagram_port_names_its_qp_or_is_refused)
{
	struct rdma_conn_param reply = { .qp_num = SERVER_QPN,
					 .private_data = "me",
					 .private_data_len = 3 };
	struct rdma_cm_id *listener = datagram_id(PORT);
	const struct rdma_cm_event *event;
	struct rdma_cm_id *client;

	if (!has_ud_qps()) {
		assert_fails(rdma_listen(listener, 0), EOPNOTSUPP);
		assert_refused(ask(PORT), EOPNOTSUPP);
		return;
	}
	assert_ok(rdma_listen(listener, 0));
	client = ask(PORT);
	event = event_next(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	assert_string_equal(event->param.ud.private_data, "who");
	assert_ok(rdma_accept(event->id, &reply));
	event = event_next(client->channel, RDMA_CM_EVENT_ESTABLISHED);
	assert_string_equal(event->param.ud.private_data, "me");
	assert_int_equal(event->param.ud.qp_num, SERVER_QPN);
	assert_int_equal(event->param.ud.qkey, RDMA_UDP_QKEY);
	assert_int_equal(event->param.ud.ah_attr.port_num, 1);

	client = ask(PORT);
	event = event_next(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	assert_ok(rdma_reject(event->id, NULL, 0));
	assert_event(client, RDMA_CM_EVENT_UNREACHABLE, SIDR_REJECTED);
	assert_event(ask(PORT + 1), RDMA_CM_EVENT_UNREACHABLE, SIDR_NO_LISTENER);
}

static struct rdma_ud_param join(const char *group)
{
	struct rdma_cm_id *id = datagram_id(0);

	assert_ok(rdma_join_multicast(id, address_of(group, 0), NULL));
	return event_next(id->channel, RDMA_CM_EVENT_MULTICAST_JOIN)->param.ud;
}

TEST_CASE(a_groups_address_gives_its_mgid_or_is_refused)
{
	struct rdma_cm_id *id = datagram_id(0);
	struct rdma_ud_param group;

	assert_fails(rdma_join_multicast(id_listening(HOST, PORT, 0), address_of(GROUP, 0), NULL),
		     EINVAL);
	if (!has_ud_qps()) {
		assert_fails(rdma_join_multicast(id, address_of(GROUP, 0), NULL), EOPNOTSUPP);
		return;
	}
	group = join(GROUP);
	if (adapter_has(HAS_IP_GIDS)) {
		assert_hex(group.ah_attr.grh.dgid.raw, "00000000 00000000 0000ffff ef010203");
	} else {
		assert_hex(group.ah_attr.grh.dgid.raw, "ff12 4001");
		assert_hex(group.ah_attr.grh.dgid.raw + 6, "0000 00000000 0f010203");
	}
	assert_true(group.ah_attr.is_global);
	assert_int_equal(group.qp_num, 0xffffff);
	assert_int_equal(group.qkey, RDMA_UDP_QKEY);
	assert_int_equal(join(GROUP).ah_attr.dlid, group.ah_attr.dlid);

	assert_ok(rdma_join_multicast(id, address_of(GROUP, 0), NULL));
	assert_ok(rdma_leave_multicast(id, address_of(GROUP, 0)));
	assert_no_event(id->channel);
}
