/*
 * BUG: the receiver expects its own first PSN rather than the sender's. It takes the message for a
 * duplicate, acknowledges it, and never delivers it.
 */
#include "bug_example.h"

enum {
	SENDER_PSN = 1000,
	RECEIVER_PSN = 2000,
};

int main(int argc, char **argv)
{
	bool fixed = is_fixed(argc, argv);
	struct channel channel = channel_create(64);
	struct ibv_qp_attr sender = attr_towards(channel.receiver);
	struct ibv_qp_attr receiver = attr_towards(channel.sender);

	sender.sq_psn = SENDER_PSN;
	sender.rq_psn = RECEIVER_PSN;
	receiver.sq_psn = RECEIVER_PSN;
	receiver.rq_psn = fixed ? SENDER_PSN : RECEIVER_PSN;
	rc_bring_up(channel.sender, sender);
	rc_bring_up(channel.receiver, receiver);
	channel_expect(&channel);
	CHECK(channel_send(&channel, 0) == 0);
	await_success(channel.receiver->recv_cq);
	await_success(channel.sender->send_cq);
	channel_close(&channel);
	return EXIT_SUCCESS;
}
