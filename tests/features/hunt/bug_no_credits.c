/*
 * BUG: it reuses a ring's slot once the write has completed. That shows that the bytes have
 * arrived, not that the consumer has read them.
 */
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include "writes.h"

enum {
	SLOTS = 8,
	MESSAGES = DEPTH,
	WORK_US = 1500,
};

static struct channel ring;
static sem_t credits; /* which real peers would return in messages */

static void *consume(void *unused)
{
	const volatile uint32_t *slots = ring.inbox->addr;

	for (uint32_t i = 0; i < MESSAGES; i++) {
		await_success(ring.receiver->recv_cq);
		if (slots[i % SLOTS] != i)
			errx(EXIT_FAILURE, "message %u was overwritten", i);
		sem_post(&credits);
	}
	return unused;
}

int main(int argc, char **argv)
{
	bool fixed = is_fixed(argc, argv);
	pthread_t consumer;

	ring = channel_open(SLOTS * sizeof(uint32_t));
	sem_init(&credits, 0, SLOTS);
	for (unsigned i = 0; i < MESSAGES; i++)
		channel_expect(&ring);
	CHECK(pthread_create(&consumer, NULL, consume, NULL) == 0);
	for (uint32_t i = 0; i < MESSAGES; i++) {
		usleep(WORK_US);
		if (fixed)
			sem_wait(&credits);
		((uint32_t *)ring.outbox->addr)[i % SLOTS] = i;
		channel_write(&ring, IBV_WR_RDMA_WRITE_WITH_IMM, i % SLOTS * sizeof(i), sizeof(i));
		await_success(ring.sender->send_cq);
	}
	CHECK(pthread_join(consumer, NULL) == 0);
	channel_close(&ring);
	return EXIT_SUCCESS;
}
