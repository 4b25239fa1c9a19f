/* BUG: it writes data on one QP and announces it on another, but nothing orders two QPs. */
#include "writes.h"

enum {
	LENGTH = 512,
	ROUNDS = 10,
};

int main(int argc, char **argv)
{
	bool fixed = is_fixed(argc, argv);
	struct channel rails[] = { channel_open(LENGTH), channel_open(LENGTH) };

	for (unsigned i = 0; i < ROUNDS; i++) {
		const struct channel *data = &rails[i % 2];
		const struct channel *control = &rails[(i + 1) % 2];

		fill(data->outbox->addr, LENGTH, i + 1);
		channel_expect(control);
		channel_write(data, IBV_WR_RDMA_WRITE, 0, LENGTH);
		if (fixed)
			await_success(data->sender->send_cq);
		CHECK(channel_send(control, i) == 0);

		await_success(control->receiver->recv_cq);
		CHECK(memcmp(data->inbox->addr, data->outbox->addr, LENGTH) == 0);
		await_success(control->sender->send_cq);
		if (!fixed)
			await_success(data->sender->send_cq);
	}
	channel_close(&rails[0]);
	channel_close(&rails[1]);
	return EXIT_SUCCESS;
}
