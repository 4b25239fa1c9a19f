/* Connections to other processes and hosts, which come and go. */
#include "conformance/cm/ids.h"
#include "support/hang_ups.h"

static void assert_peer_hears(struct peer peer, struct rdma_cm_id *id)
{
	assert_int_equal(id_send(id), IBV_WC_SUCCESS);
	peer_order(peer, ORDER_RECEIVE);
	peer_await(peer);
}

TEST_CASE(a_request_finds_the_process_that_has_the_port)
{
	struct rdma_cm_id *bystander = id_listening(HOST, PORT + 1, 0);
	struct peer neighbour = peer_start("");
	struct peer outsider = peer_start("--addr " OTHER_HOST);

	assert_peer_hears(neighbour, peer_call(neighbour, HOST));
	assert_peer_hears(outsider, peer_call(outsider, OTHER_HOST));
	assert_no_event(bystander->channel);
}

/* Each peer takes the slot and the port of the one before. */
TEST_CASE(a_peer_that_exits_or_is_killed_disconnects)
{
	for (int round = 0; round < 4; round++) {
		struct peer peer = peer_start("--addr " OTHER_HOST);
		struct rdma_cm_id *id = peer_call(peer, OTHER_HOST);

		assert_peer_hears(peer, id);
		if (round % 2)
			peer_kill(peer);
		else
			peer_exit(peer);
		assert_event(id, RDMA_CM_EVENT_DISCONNECTED, 0);
		assert_ok(rdma_disconnect(id));
	}
}

static void kill_unnoticed(struct peer peer)
{
	hang_ups_hide();
	peer_kill(peer);
	hang_ups_await_hidden();
}

static struct rdma_cm_id *accept_and_converse(struct rdma_cm_id *listener, struct peer caller)
{
	struct rdma_cm_id *id = id_next_request(listener);

	assert_ok(rdma_accept(id, NULL));
	assert_event(id, RDMA_CM_EVENT_ESTABLISHED, 0);
	peer_await(caller);
	assert_received(id);
	assert_peer_hears(caller, id);
	return id;
}

TEST_CASE(the_heir_of_a_peer_whose_death_is_unread_can_call)
{
	struct rdma_cm_id *listener = id_listening(HOST, PORT, 0);
	struct peer victim = peer_start("--addr " OTHER_HOST);
	struct rdma_cm_id *old;
	struct peer successor;

	peer_order(victim, ORDER_CALL_AND_SEND);
	old = accept_and_converse(listener, victim);
	kill_unnoticed(victim);
	successor = peer_start("--addr " OTHER_HOST);
	peer_order(successor, ORDER_CALL_AND_SEND);
	assert_event(old, RDMA_CM_EVENT_DISCONNECTED, 0);
	accept_and_converse(listener, successor);
}

TEST_CASE(the_heir_of_a_peer_whose_death_is_unread_can_be_called)
{
	struct peer victim = peer_start("--addr " OTHER_HOST);
	struct rdma_cm_id *old = peer_call(victim, OTHER_HOST);
	struct rdma_cm_id *id;
	struct peer successor;

	kill_unnoticed(victim);
	successor = peer_start("--addr " OTHER_HOST);
	id = id_routed(OTHER_HOST, PORT);
	peer_order(successor, ORDER_ACCEPT);
	id_connect(id);
	hang_ups_reveal();
	assert_event(old, RDMA_CM_EVENT_DISCONNECTED, 0);
	assert_event(id, RDMA_CM_EVENT_ESTABLISHED, 0);
	peer_await(successor);
	assert_peer_hears(successor, id);
}

TEST_CASE(a_peer_that_dies_before_accepting_rejects)
{
	struct peer peer = peer_start("--addr " OTHER_HOST);
	struct rdma_cm_id *id = id_routed(OTHER_HOST, PORT);

	id_connect(id);
	assert_no_event(id->channel);
	peer_kill(peer);
	assert_event(id, RDMA_CM_EVENT_REJECTED, REJECT_NO_LISTENER);
}

TEST_CASE(a_peer_that_falls_silent_gives_no_event_and_fails_a_send)
{
	struct peer peer = peer_start("--addr " OTHER_HOST);
	struct rdma_cm_id *id = peer_call(peer, OTHER_HOST);

	assert_peer_hears(peer, id);
	host_inject(OTHER_HOST, "loss=100%");
	assert_int_equal(id_send(id), IBV_WC_RETRY_EXC_ERR);
	assert_no_event(id->channel);
}

TEST_CASE(connections_survive_a_faulty_peer)
{
	struct peer peer = peer_start("--addr " OTHER_HOST " --seed 1 --fault loss=15%"
				      " --fault dup=50% --fault reorder=50%");

	for (int i = 0; i < 10; i++) {
		struct rdma_cm_id *id = peer_call(peer, OTHER_HOST);

		assert_peer_hears(peer, id);
		assert_false(becomes_readable(id->channel->fd, 0));
	}
}
