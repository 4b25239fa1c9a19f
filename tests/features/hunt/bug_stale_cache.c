/*
 * BUG: its registration cache goes by address alone. A new mapping at an old address gets the old
 * key, so the adapter sends the old pages.
 */
#include <sys/mman.h>

#include "bug_example.h"

static struct ibv_mr *cached;

static struct ibv_mr *look_up(struct ibv_pd *pd, void *buffer)
{
	if (!cached || cached->addr != buffer)
		cached = ibv_reg_mr(pd, buffer, PAGE, 0);
	CHECK(cached);
	return cached;
}

int main(int argc, char **argv)
{
	bool fixed = is_fixed(argc, argv);
	struct channel channel = channel_open(PAGE);
	struct channel direct = channel;
	void *buffer = NULL;

	for (unsigned i = 0; i < 2; i++) {
		buffer = mmap(buffer, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			      0);
		CHECK(buffer != MAP_FAILED);
		fill(buffer, PAGE, i);
		direct.outbox = look_up(channel.pd, buffer);
		channel_expect(&channel);
		CHECK(channel_send(&direct, i) == 0);
		await_success(channel.sender->send_cq);
		await_success(channel.receiver->recv_cq);
		if (fixed) {
			CHECK(ibv_dereg_mr(cached) == 0);
			cached = NULL;
		}
		CHECK(munmap(buffer, PAGE) == 0);
	}
	CHECK(!cached || ibv_dereg_mr(cached) == 0);
	channel_close(&channel);
	return EXIT_SUCCESS;
}
