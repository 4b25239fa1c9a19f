/* BUG: it signals no request, so the send queue fills, and it waits for room without end. */
#include "bug_example.h"

enum {
	WRITES = 1000
};

int main(int argc, char **argv)
{
	bool fixed = is_fixed(argc, argv);
	struct channel channel = channel_open(64);
	struct ibv_sge sge = { (uintptr_t)channel.outbox->addr, 64, channel.outbox->lkey };
	struct ibv_send_wr wr = { .sg_list = &sge,
				  .num_sge = 1,
				  .opcode = IBV_WR_RDMA_WRITE,
				  .wr.rdma = { (uintptr_t)channel.inbox->addr,
					       channel.inbox->rkey } };
	struct ibv_send_wr *refused;
	struct ibv_wc wc;

	for (unsigned i = 1; i <= WRITES; i++) {
		wr.send_flags = fixed && (i % DEPTH == 0 || i == WRITES) ? IBV_SEND_SIGNALED : 0;
		while (ibv_post_send(channel.sender, &wr, &refused) == ENOMEM)
			CHECK(ibv_poll_cq(channel.sender->send_cq, 1, &wc) >= 0);
		if (wr.send_flags)
			await_success(channel.sender->send_cq);
	}
	channel_close(&channel);
	return EXIT_SUCCESS;
}
