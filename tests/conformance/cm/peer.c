/* The program that peer_start() runs. It repeats each order once it has carried it out. */
#include <unistd.h>

#include "conformance/cm/ids.h"

int main(void)
{
	struct rdma_cm_id *listener;
	struct rdma_cm_id *id = NULL;
	pid_t pid = getpid();
	enum order order;

	suite_abort_on_failure();
	listener = id_listening("0.0.0.0", PORT, 0);
	message_send(STDIN_FILENO, &pid, sizeof(pid));
	while (read(STDIN_FILENO, &order, sizeof(order)) == sizeof(order)) {
		if (order == ORDER_ACCEPT) {
			id = id_next_request(listener);
			assert_ok(rdma_accept(id, NULL));
			assert_event(id, RDMA_CM_EVENT_ESTABLISHED, 0);
		} else if (order == ORDER_CALL_AND_SEND) {
			id = id_routed(HOST, PORT);
			id_connect(id);
			assert_event(id, RDMA_CM_EVENT_ESTABLISHED, 0);
			assert_int_equal(id_send(id), IBV_WC_SUCCESS);
		} else if (!id) {
			return 1;
		} else {
			assert_received(id);
		}
		message_send(STDIN_FILENO, &order, sizeof(order));
	}
	return 0;
}
