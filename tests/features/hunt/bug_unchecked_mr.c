/* BUG: it does not check ibv_reg_mr(), which fails wherever `ulimit -l` is low. */
#include "bug_example.h"

int main(int argc, char **argv)
{
	bool fixed = is_fixed(argc, argv);
	struct channel channel = channel_open(64);
	struct channel direct = channel;
	char message[] = "hello";

	direct.outbox = ibv_reg_mr(channel.pd, message, sizeof(message), 0);
	if (fixed && !direct.outbox)
		err(EXIT_FAILURE, "cannot register the message");
	channel_expect(&channel);
	CHECK(channel_send(&direct, 0) == 0);
	await_success(channel.sender->send_cq);
	await_success(channel.receiver->recv_cq);
	CHECK(ibv_dereg_mr(direct.outbox) == 0);
	channel_close(&channel);
	return EXIT_SUCCESS;
}
