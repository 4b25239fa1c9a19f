/*
 * Usage: instructions KIND COUNT
 *
 * Sends COUNT 8-byte messages, one at a time, between two QPs of one process. Each is posted,
 * received and acknowledged once, which is the work of one end in a round trip. bench/run has
 * callgrind count the instructions of send_messages(). No time goes on waiting for a peer, so the
 * count is steady.
 */
#include "pair/endpoint.h"
#include "pair/must.h"

enum {
	/* Enough for the link to be set up, and for each lock to become biased to this thread. */
	WARM_UP_COUNT = 10000
};

static inline void exchange(struct endpoint *sender, struct endpoint *receiver, long count)
{
	struct ibv_sge from = endpoint_sge(sender, 0, sizeof(count));
	struct ibv_sge to = endpoint_sge(receiver, 0, sizeof(count));
	struct ibv_wc completion;

	for (long number = 1; number <= count; number++) {
		struct ibv_send_wr send = { .opcode = IBV_WR_SEND, .sg_list = &from, .num_sge = 1 };

		memcpy(sender->memory, &number, sizeof(number));
		endpoint_post_receive(receiver, 0, &to, 1);
		endpoint_post(sender, &send);
		endpoint_wait(receiver, &completion, 1);
		endpoint_wait(sender, &completion, 1);
		if (memcmp(receiver->memory, &number, sizeof(number)) != 0)
			errx(EXIT_FAILURE, "message %ld has the wrong bytes", number);
	}
}

__attribute__((noinline)) static void send_messages(struct endpoint *sender,
						    struct endpoint *receiver, long count)
{
	exchange(sender, receiver, count);
}

int main(int argc, char **argv)
{
	struct endpoint sender;
	struct endpoint receiver;

	if (argc != 3)
		errx(EXIT_FAILURE, "usage: instructions KIND COUNT");
	endpoint_open(&sender, qp_kind_find(argv[1]), 1, sizeof(long));
	endpoint_open_on(&receiver, sender.context, sender.kind, 1, sizeof(long));
	endpoint_join(&sender, &receiver);
	exchange(&sender, &receiver, WARM_UP_COUNT);
	send_messages(&sender, &receiver, strtol(argv[2], NULL, 10));
	return EXIT_SUCCESS;
}
