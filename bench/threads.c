/*
 * Usage: threads KIND COUNT
 *
 * Prints how many 8-byte RDMA writes COUNT threads complete in a second, together. Each writes
 * between a pair of QPs of its own, with their own CQs. The main thread makes them all, on one
 * context.
 */
#include <pthread.h>
#include <stdio.h>

#include "pair/endpoint.h"
#include "pair/must.h"
#include "util/clock.h"

#define DURATION_NS (300 * NS_PER_MS)

enum {
	THREAD_LIMIT = 64,
	DEPTH = 64,
};

static struct writer {
	struct endpoint source;
	struct endpoint target;
	pthread_t thread;
	double rate;
} writers[THREAD_LIMIT];

/* Writes the numbers from `first` on, each to a word of its own, and waits for them. */
static void write_batch(struct writer *writer, uint64_t first)
{
	uint64_t *words = (uint64_t *)writer->source.memory;
	struct ibv_wc completions[DEPTH];

	for (unsigned i = 0; i < DEPTH; i++) {
		struct ibv_sge sge =
			endpoint_sge(&writer->source, i * sizeof(*words), sizeof(*words));
		struct ibv_send_wr wr = { .opcode = IBV_WR_RDMA_WRITE,
					  .sg_list = &sge,
					  .num_sge = 1,
					  .wr.rdma.remote_addr = i * sizeof(*words) };

		words[i] = first + i;
		endpoint_post(&writer->source, &wr);
	}
	for (int left = DEPTH; left;)
		left -= endpoint_wait(&writer->source, completions, left);
	if (memcmp(words, writer->target.memory, DEPTH * sizeof(*words)) != 0)
		errx(EXIT_FAILURE, "a completed write is not in the target's memory");
}

static void *write_for_a_while(void *argument)
{
	struct writer *writer = argument;
	uint64_t began_ns = clock_now_ns();
	uint64_t count = 0;

	for (; clock_now_ns() - began_ns < DURATION_NS; count += DEPTH)
		write_batch(writer, count + 1);
	writer->rate = (double)count * NS_PER_S / (double)(clock_now_ns() - began_ns);
	return NULL;
}

int main(int argc, char **argv)
{
	long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
	double rate = 0;

	if (count < 1 || count > THREAD_LIMIT)
		errx(EXIT_FAILURE, "usage: threads KIND COUNT, with 1 to %d threads", THREAD_LIMIT);
	const struct qp_kind *kind = qp_kind_find(argv[1]);
	struct ibv_context *context = endpoint_open_device(kind);

	for (struct writer *writer = writers; writer < writers + count; writer++) {
		endpoint_open_on(&writer->source, context, kind, DEPTH, DEPTH * sizeof(uint64_t));
		endpoint_open_on(&writer->target, context, kind, DEPTH, DEPTH * sizeof(uint64_t));
		endpoint_join(&writer->source, &writer->target);
	}
	for (struct writer *writer = writers; writer < writers + count; writer++)
		must_succeed(pthread_create(&writer->thread, NULL, write_for_a_while, writer),
			     "pthread_create");
	for (struct writer *writer = writers; writer < writers + count; writer++) {
		must_succeed(pthread_join(writer->thread, NULL), "pthread_join");
		rate += writer->rate;
	}
	printf("%.0f\n", rate);
	return EXIT_SUCCESS;
}
