/* BUG: it destroys its QP right after posting the last message, which may then never be sent. */
#include "bug_example.h"

int main(int argc, char **argv)
{
	bool fixed = is_fixed(argc, argv);
	struct channel channel = channel_open(64);

	channel_expect(&channel);
	CHECK(channel_send(&channel, 0) == 0);
	await_success(channel.receiver->recv_cq);
	await_success(channel.sender->send_cq);

	channel_expect(&channel);
	CHECK(channel_send(&channel, 1) == 0);
	if (fixed)
		await_success(channel.sender->send_cq);
	channel_end_destroy(channel.sender);
	await_success(channel.receiver->recv_cq);
	return EXIT_SUCCESS;
}
