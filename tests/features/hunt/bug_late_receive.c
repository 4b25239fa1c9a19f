/* BUG: it posts a receive when the message may be on its way, although rnr_retry is finite. */
#include "bug_example.h"

enum {
	MESSAGES = 5
};

int main(int argc, char **argv)
{
	bool fixed = is_fixed(argc, argv);
	struct channel channel = channel_create(64);
	struct ibv_qp_attr attr = attr_towards(channel.receiver);

	attr.rnr_retry = 5;
	rc_bring_up(channel.sender, attr);
	rc_bring_up(channel.receiver, attr_towards(channel.sender));
	for (unsigned i = 0; i < MESSAGES; i++) {
		if (fixed)
			channel_expect(&channel);
		CHECK(channel_send(&channel, i) == 0);
		if (!fixed)
			channel_expect(&channel);
		await_success(channel.sender->send_cq);
		await_success(channel.receiver->recv_cq);
	}
	channel_close(&channel);
	return EXIT_SUCCESS;
}
