/* A correct program whose QPs have the timeout and the retry_cnt that its arguments give. */
#include "bug_example.h"

enum {
	MESSAGES = 20
};

static void bring_up(struct ibv_qp *qp, const struct ibv_qp *peer, char **argv)
{
	struct ibv_qp_attr attr = attr_towards(peer);

	attr.timeout = (uint8_t)strtoul(argv[1], NULL, 10);
	attr.retry_cnt = (uint8_t)strtoul(argv[2], NULL, 10);
	rc_bring_up(qp, attr);
}

int main(int argc, char **argv)
{
	struct channel channel = channel_create(PAGE);

	CHECK(argc == 3);
	bring_up(channel.sender, channel.receiver, argv);
	bring_up(channel.receiver, channel.sender, argv);
	for (unsigned i = 0; i < MESSAGES; i++) {
		channel_expect(&channel);
		CHECK(channel_send(&channel, i) == 0);
		await_success(channel.sender->send_cq);
		await_success(channel.receiver->recv_cq);
	}
	channel_close(&channel);
	return EXIT_SUCCESS;
}
