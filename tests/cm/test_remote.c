/* Connections over the UDP link, which shows nobody's end. */
#include "cm/kit.h"

static void assert_exit_disconnects(const char *options)
{
	struct peer peer = peer_start(options);
	struct rdma_cm_id *id = peer_call(peer, OTHER_HOST);

	peer_exit(peer);
	assert_event(id, RDMA_CM_EVENT_DISCONNECTED, 0);
}

static void a_peer_that_exits_without_a_word_disconnects(NO_STATE)
{
	assert_exit_disconnects("--link udp --addr " OTHER_HOST);
}

static void it_does_even_if_its_first_request_is_lost(NO_STATE)
{
	assert_exit_disconnects("--link udp --addr " OTHER_HOST " --fault drop=CM_DREQ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_peer_that_exits_without_a_word_disconnects),
		TEST(it_does_even_if_its_first_request_is_lost),
	};

	return RUN_SUITE(tests);
}
