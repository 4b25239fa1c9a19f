/* Cases that last until the connection manager's last retry, and so run on one provider only. */
#include "conformance/cm/ids.h"

/* They wait at the same time. */
TEST_CASE(unanswered_messages_time_out)
{
	struct rdma_cm_id *listener = id_listening(HOST, PORT, 0);
	struct call closed = call_establish(listener, id_routed(HOST, PORT));
	struct peer forgetful = peer_start("--addr 127.0.0.3");
	struct rdma_cm_id *closing = peer_call(forgetful, "127.0.0.3");
	struct rdma_cm_id *calling = id_routed(OTHER_HOST, PORT);

	peer_start("--addr " OTHER_HOST " --fault loss=100%");
	id_connect(calling);
	assert_ok(rdma_disconnect(closing));
	assert_ok(rdma_disconnect(closed.client));
	assert_event(closed.server, RDMA_CM_EVENT_DISCONNECTED, 0);
	assert_ok(rdma_disconnect(closed.server));

	assert_event(closed.server, RDMA_CM_EVENT_TIMEWAIT_EXIT, 0);
	assert_event(calling, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
	assert_event(closing, RDMA_CM_EVENT_DISCONNECTED, -ETIMEDOUT);
}
