/* Connections over the UDP link, which does not report that a peer process has ended. */
#include "conformance/cm/ids.h"

#define REMOTE "--link udp --addr " OTHER_HOST

enum {
	/* More than may await an answer at once. */
	MANY = 80
};

static void assert_exit_disconnects(const char *options, unsigned count)
{
	struct peer peer = peer_start(options);
	struct rdma_cm_id *ids[MANY];

	for (unsigned i = 0; i < count; i++)
		ids[i] = peer_call(peer, OTHER_HOST);
	peer_exit(peer);
	for (unsigned i = 0; i < count; i++)
		assert_event(ids[i], RDMA_CM_EVENT_DISCONNECTED, 0);
}

TEST_CASE(a_peer_that_exits_without_a_word_ends_all_its_connections)
{
	assert_exit_disconnects(REMOTE, MANY);
}

TEST_CASE(a_peer_that_exits_is_heard_although_a_message_is_lost)
{
	assert_exit_disconnects(REMOTE " --fault drop=CM_DREQ", 1);
}

/* Requests arrive in order, so the second one's answer shows that the first has been read. */
TEST_CASE(a_peer_that_exits_before_accepting_rejects)
{
	struct peer peer = peer_start(REMOTE);
	struct rdma_cm_id *unanswered = id_routed(OTHER_HOST, PORT);
	struct rdma_cm_id *stray = id_routed(OTHER_HOST, PORT + 1);

	id_connect(unanswered);
	id_connect(stray);
	assert_event(stray, RDMA_CM_EVENT_REJECTED, REJECT_NO_LISTENER);
	peer_exit(peer);
	assert_event(unanswered, RDMA_CM_EVENT_REJECTED, REJECT_CONSUMER);
}
