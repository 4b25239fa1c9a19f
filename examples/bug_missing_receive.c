/*
 * BUG: it posts one receive for two messages. RC waits for the other without end, so it hangs with
 * no error. Run it on MANA or hfi1, and look with `verbsim stats` or `--pcap`.
 */
#include "bug_example.h"

enum {
	MESSAGES = 2
};

int main(int argc, char **argv)
{
	bool fixed = is_fixed(argc, argv);
	struct channel channel = channel_open(64);

	for (unsigned i = 0; i < MESSAGES; i++) {
		if (i == 0 || fixed)
			channel_expect(&channel);
		CHECK(channel_send(&channel, i) == 0);
		await_success(channel.sender->send_cq);
		await_success(channel.receiver->recv_cq);
	}
	printf("%d messages delivered\n", MESSAGES);
	channel_close(&channel);
	return EXIT_SUCCESS;
}
