/*
 * BUG: it fills the send buffer again before the last send has completed. That goes unnoticed until
 * a packet has to be sent again. Run it on MANA or hfi1, with `--check`.
 */
#include "bug_example.h"

enum {
	LENGTH = 512,
	MESSAGES = 10,
};

int main(int argc, char **argv)
{
	bool fixed = is_fixed(argc, argv);
	struct channel channel = channel_open(LENGTH);
	uint8_t expected[LENGTH];

	fill(channel.outbox->addr, LENGTH, 0);
	for (unsigned i = 0; i < MESSAGES; i++) {
		channel_expect(&channel);
		CHECK(channel_send(&channel, i) == 0);
		if (fixed)
			await_success(channel.sender->send_cq);
		fill(channel.outbox->addr, LENGTH, i + 1);
		if (!fixed)
			await_success(channel.sender->send_cq);

		await_success(channel.receiver->recv_cq);
		fill(expected, LENGTH, i);
		CHECK(memcmp(channel.inbox->addr, expected, LENGTH) == 0);
	}
	printf("%d messages verified\n", MESSAGES);
	channel_close(&channel);
	return EXIT_SUCCESS;
}
