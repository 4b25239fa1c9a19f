/* BUG: it registers a buffer for one send, and deregisters it as soon as the send is posted. */
#include "bug_example.h"

int main(int argc, char **argv)
{
	bool fixed = is_fixed(argc, argv);
	struct channel channel = channel_open(64);
	struct channel once = channel;
	char message[] = "hello";

	once.outbox = ibv_reg_mr(channel.pd, message, sizeof(message), 0);
	CHECK(once.outbox);
	channel_expect(&channel);
	CHECK(channel_send(&once, 0) == 0);
	if (fixed)
		await_success(channel.sender->send_cq);
	CHECK(ibv_dereg_mr(once.outbox) == 0);
	if (!fixed)
		await_success(channel.sender->send_cq);
	await_success(channel.receiver->recv_cq);
	channel_close(&channel);
	return EXIT_SUCCESS;
}
