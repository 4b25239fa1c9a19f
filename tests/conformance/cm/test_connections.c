/* Connecting, rejecting and disconnecting, with both ends in this process. */
#include <arpa/inet.h>

#include "conformance/cm/ids.h"
#include "support/verbs.h"

enum {
	REQUEST_DATA_SIZE = 56,
	REPLY_DATA_SIZE = 196,
	REJECT_DATA_SIZE = 148,
	CLIENT_QPN = 0x123,
	SERVER_QPN = 0x456,
};

static struct call call_self(void)
{
	struct rdma_cm_id *listener = id_listening(HOST, PORT, 0);

	return call_establish(listener, id_routed(HOST, PORT));
}

static struct rdma_conn_param *with_data(size_t size)
{
	struct rdma_conn_param *param = suite_alloc(sizeof(*param) + size);

	pattern_fill(param + 1, size, size);
	param->private_data = param + 1;
	param->private_data_len = size;
	return param;
}

static void assert_data(const struct rdma_cm_event *event, size_t sent, size_t delivered)
{
	const uint8_t *data = event->param.conn.private_data;

	assert_int_equal(event->param.conn.private_data_len, delivered);
	assert_pattern(data, sent, sent);
	assert_zeroed(data + sent, delivered - sent);
}

static struct ibv_qp_attr attributes_for(struct rdma_cm_id *id, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };
	int mask = 0;

	assert_ok(rdma_init_qp_attr(id, &attr, &mask));
	assert_true(mask & IBV_QP_STATE);
	return attr;
}

/* Without QPs, as far as the client's CONNECT_RESPONSE. */
static struct call call_halfway(struct rdma_cm_id *client)
{
	struct rdma_conn_param request = { .qp_num = CLIENT_QPN,
					   .responder_resources = 1,
					   .initiator_depth = 4,
					   .retry_count = 5,
					   .rnr_retry_count = 6 };
	struct rdma_conn_param reply = { .qp_num = SERVER_QPN,
					 .responder_resources = 3,
					 .rnr_retry_count = 2 };
	struct rdma_cm_id *listener = id_listening(HOST, PORT, 0);
	const struct rdma_cm_event *event;

	id_resolve(client, HOST, PORT);
	assert_ok(rdma_connect(client, &request));
	event = event_next(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	assert_int_equal(event->param.conn.qp_num, CLIENT_QPN);
	assert_int_equal(event->param.conn.responder_resources, 4);
	assert_int_equal(event->param.conn.initiator_depth, 1);
	assert_ok(rdma_accept(event->id, &reply));
	assert_event(client, RDMA_CM_EVENT_CONNECT_RESPONSE, 0);
	return (struct call){ client, event->id };
}

TEST_CASE(a_connection_carries_data_both_ways)
{
	struct call call = call_self();

	assert_address(rdma_get_local_addr(call.server), HOST, PORT);
	assert_address(rdma_get_peer_addr(call.server), HOST,
		       ntohs(rdma_get_src_port(call.client)));
	assert_int_equal(id_send(call.client), IBV_WC_SUCCESS);
	assert_received(call.server);
	assert_int_equal(id_send(call.server), IBV_WC_SUCCESS);
	assert_received(call.client);
}

TEST_CASE(private_data_arrives_padded_and_has_limits)
{
	struct rdma_cm_id *listener = id_listening(HOST, PORT, 0);
	struct rdma_cm_id *client = id_routed(HOST, PORT);
	const struct rdma_cm_event *request;

	id_create_qp(client);
	assert_fails(rdma_connect(client, with_data(REQUEST_DATA_SIZE + 1)), EINVAL);
	assert_ok(rdma_connect(client, with_data(REQUEST_DATA_SIZE)));
	request = event_next(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	assert_data(request, REQUEST_DATA_SIZE, REQUEST_DATA_SIZE);
	id_create_qp(request->id);
	assert_ok(rdma_accept(request->id, with_data(100)));
	assert_data(event_next(client->channel, RDMA_CM_EVENT_ESTABLISHED), 100, REPLY_DATA_SIZE);
}

TEST_CASE(an_oversized_reply_rejects_the_client)
{
	struct rdma_cm_id *listener = id_listening(HOST, PORT, 0);
	struct rdma_cm_id *client = id_routed(HOST, PORT);

	id_connect(client);
	assert_fails(rdma_accept(id_next_request(listener), with_data(REPLY_DATA_SIZE + 1)),
		     EINVAL);
	assert_event(client, RDMA_CM_EVENT_REJECTED, REJECT_CONSUMER);
}

TEST_CASE(a_rejection_carries_its_reason_and_data)
{
	struct rdma_cm_id *listener = id_listening(HOST, PORT, 0);
	struct rdma_cm_id *client = id_routed(HOST, PORT);
	const void *data = with_data(REJECT_DATA_SIZE)->private_data;
	const struct rdma_cm_event *event;
	struct rdma_cm_id *server;

	id_connect(client);
	server = id_next_request(listener);
	assert_fails(rdma_reject(server, with_data(200)->private_data, REJECT_DATA_SIZE + 1),
		     EINVAL);
	assert_ok(rdma_reject(server, data, REJECT_DATA_SIZE));
	event = event_next(client->channel, RDMA_CM_EVENT_REJECTED);
	assert_int_equal(event->status, REJECT_CONSUMER);
	assert_data(event, REJECT_DATA_SIZE, REJECT_DATA_SIZE);
	assert_fails(rdma_accept(server, NULL), EINVAL);
}

TEST_CASE(no_listener_is_a_rejection)
{
	struct rdma_cm_id *clients[] = { id_routed(HOST, PORT), id_routed(OTHER_HOST, PORT) };

	assert_ok(rdma_bind_addr(id_new(), address_of(HOST, PORT)));
	for (size_t i = 0; i < ARRAY_SIZE(clients); i++)
		id_connect(clients[i]);
	for (size_t i = 0; i < ARRAY_SIZE(clients); i++)
		assert_event(clients[i], RDMA_CM_EVENT_REJECTED, REJECT_NO_LISTENER);
}

/* The two reasons tell which of them the listener had queued. */
TEST_CASE(destroying_a_listener_rejects_its_backlog)
{
	struct rdma_cm_id *listener = id_listening(HOST, PORT, 1);
	struct rdma_event_channel *channel = listener->channel;
	struct rdma_cm_id *queued = id_routed(HOST, PORT);
	struct rdma_cm_id *excess = id_routed(HOST, PORT);

	id_connect(queued);
	assert_true(becomes_readable(channel->fd, WAIT_LIMIT_MS));
	id_connect(excess);
	assert_no_event(excess->channel);
	id_close(listener);
	assert_event(queued, RDMA_CM_EVENT_REJECTED, REJECT_CONSUMER);
	assert_event(excess, RDMA_CM_EVENT_REJECTED, REJECT_NO_LISTENER);
	assert_no_event(channel);
}

TEST_CASE(a_request_beyond_the_backlog_waits_for_room)
{
	struct rdma_cm_id *listener = id_listening(HOST, PORT, 1);
	struct rdma_cm_id *first = id_routed(HOST, PORT);
	struct rdma_cm_id *second = id_routed(HOST, PORT);

	id_connect(first);
	id_connect(second);
	assert_no_event(second->channel);
	assert_ok(rdma_accept(id_next_request(listener), NULL));
	assert_ok(rdma_accept(id_next_request(listener), NULL));
	assert_event(first, RDMA_CM_EVENT_ESTABLISHED, 0);
	assert_event(second, RDMA_CM_EVENT_ESTABLISHED, 0);
}

TEST_CASE(both_sides_see_a_disconnect_and_their_work_flushed)
{
	struct call call = call_self();

	assert_ok(rdma_disconnect(call.server));
	assert_int_equal(cq_next(call.server->recv_cq).status, IBV_WC_WR_FLUSH_ERR);
	assert_event(call.client, RDMA_CM_EVENT_DISCONNECTED, 0);
	assert_ok(rdma_disconnect(call.client));
	assert_int_equal(cq_next(call.client->recv_cq).status, IBV_WC_WR_FLUSH_ERR);
	assert_event(call.server, RDMA_CM_EVENT_DISCONNECTED, 0);
	assert_ok(rdma_disconnect(call.server));
	assert_no_event(call.client->channel);
}

TEST_CASE(destroying_an_id_disconnects_its_peer)
{
	struct call call = call_self();

	id_close(call.client);
	assert_event(call.server, RDMA_CM_EVENT_DISCONNECTED, 0);
}

TEST_CASE(a_program_may_move_its_own_qps)
{
	struct call call = call_halfway(id_new());
	struct ibv_qp_attr client_rtr = attributes_for(call.client, IBV_QPS_RTR);
	struct ibv_qp_attr client_rts = attributes_for(call.client, IBV_QPS_RTS);
	struct ibv_qp_attr server_rtr = attributes_for(call.server, IBV_QPS_RTR);
	struct ibv_qp_attr server_rts = attributes_for(call.server, IBV_QPS_RTS);

	assert_int_equal(client_rtr.dest_qp_num, SERVER_QPN);
	assert_int_equal(server_rtr.dest_qp_num, CLIENT_QPN);
	assert_int_equal(client_rts.sq_psn, server_rtr.rq_psn);
	assert_int_equal(server_rts.sq_psn, client_rtr.rq_psn);
	assert_int_equal(client_rts.max_rd_atomic, 3);
	assert_int_equal(server_rtr.max_dest_rd_atomic, 3);
	assert_int_equal(client_rts.retry_cnt, 5);
	assert_int_equal(server_rts.retry_cnt, 5);
	assert_int_equal(client_rts.rnr_retry, 2);
	assert_int_equal(server_rts.rnr_retry, 6);
	assert_int_equal(server_rts.timeout, 14);
	assert_true(attributes_for(call.server, IBV_QPS_INIT).qp_access_flags &
		    IBV_ACCESS_REMOTE_READ);
	assert_int_equal(attributes_for(call.client, IBV_QPS_INIT).qp_access_flags,
			 IBV_ACCESS_REMOTE_WRITE);

	assert_no_event(call.server->channel);
	assert_ok(rdma_establish(call.client));
	assert_event(call.server, RDMA_CM_EVENT_ESTABLISHED, 0);
}

TEST_CASE(notify_stands_in_for_the_clients_confirmation)
{
	struct call call = call_halfway(id_new());

	assert_ok(rdma_notify(call.server, IBV_EVENT_COMM_EST));
	assert_event(call.server, RDMA_CM_EVENT_ESTABLISHED, 0);
	assert_ok(rdma_establish(call.client));
	assert_no_event(call.server->channel);
	assert_fails(rdma_notify(call.server, IBV_EVENT_COMM_EST), EISCONN);
}

TEST_CASE(the_clients_options_reach_both_qps)
{
	struct rdma_cm_id *client = id_new();
	uint8_t type_of_service = 0x68;
	uint8_t timeout = 9;
	struct call call;

	assert_ok(rdma_set_option(client, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &type_of_service, 1));
	assert_ok(rdma_set_option(client, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 1));
	assert_fails(id_set_flag(client, RDMA_OPTION_ID_TOS), EINVAL);
	assert_fails(id_set_flag(client, 99), ENOSYS);
	call = call_halfway(client);
	assert_int_equal(attributes_for(call.client, IBV_QPS_RTS).timeout, timeout);
	assert_int_equal(attributes_for(call.server, IBV_QPS_RTS).timeout, timeout);
	assert_int_equal(call.server->route.path_rec->traffic_class, type_of_service);
}

TEST_CASE(ece_options_cross_in_both_directions)
{
	struct rdma_cm_id *listener = id_listening(HOST, PORT, 0);
	struct rdma_cm_id *client = id_routed(HOST, PORT);
	struct ibv_ece offer = { .vendor_id = 0xabcdef, .options = 0x11223344 };
	struct rdma_conn_param param = { .qp_num = CLIENT_QPN };
	struct rdma_cm_id *server;
	struct ibv_ece seen;

	assert_ok(rdma_set_local_ece(client, &offer));
	assert_ok(rdma_connect(client, &param));
	server = event_next(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST)->id;
	assert_ok(rdma_get_remote_ece(server, &seen));
	assert_memory_equal(&seen, &offer, sizeof(offer));

	offer.options = 0x44;
	assert_ok(rdma_set_local_ece(server, &offer));
	assert_ok(rdma_accept(server, &param));
	assert_event(client, RDMA_CM_EVENT_CONNECT_RESPONSE, 0);
	assert_ok(rdma_get_remote_ece(client, &seen));
	assert_memory_equal(&seen, &offer, sizeof(offer));
}

TEST_CASE(uc_qps_are_connected_too)
{
	struct rdma_cm_id *listener = id_open_uc(HOST, PORT, true);
	struct call call;

	assert_ok(rdma_listen(listener, 0));
	call = call_establish(listener, id_open_uc(HOST, PORT, false));
	assert_int_equal(call.server->qp->qp_type, IBV_QPT_UC);
	assert_int_equal(id_send(call.client), IBV_WC_SUCCESS);
	assert_received(call.server);
	assert_int_equal(id_send(call.server), IBV_WC_SUCCESS);
	assert_received(call.client);
}
