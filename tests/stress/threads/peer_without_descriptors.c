/*
 * Usage: peer_without_descriptors KIND
 *
 * Two threads write to a process that has no descriptor left, and so cannot accept a link for each
 * thread. Their QPs must go on working on the link that they have.
 */
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include "pair/endpoint.h"
#include "pair/must.h"
#include "util/clock.h"

#define DURATION_NS (200 * NS_PER_MS)

enum {
	THREADS = 2,
	DESCRIPTOR_LIMIT = 64,
};

static void write_word(struct endpoint *endpoint, uint64_t word)
{
	struct ibv_sge sge = endpoint_sge(endpoint, 0, sizeof(word));
	struct ibv_send_wr wr = { .opcode = IBV_WR_RDMA_WRITE, .sg_list = &sge, .num_sge = 1 };
	struct ibv_wc wc;

	memcpy(endpoint->memory, &word, sizeof(word));
	endpoint_post(endpoint, &wr);
	endpoint_wait(endpoint, &wc, 1);
}

static void *write_for_a_while(void *endpoint)
{
	for (uint64_t began_ns = clock_now_ns(); clock_now_ns() - began_ns < DURATION_NS;)
		write_word(endpoint, 1);
	write_word(endpoint, UINT64_MAX);
	return NULL;
}

static void write_from_threads(struct endpoint *endpoints)
{
	pthread_t threads[THREADS];

	for (unsigned i = 0; i < THREADS; i++)
		must_succeed(pthread_create(&threads[i], NULL, write_for_a_while, &endpoints[i]),
			     "pthread_create");
	for (unsigned i = 0; i < THREADS; i++)
		must_succeed(pthread_join(threads[i], NULL), "pthread_join");
}

static void use_up_descriptors(void)
{
	const struct rlimit limit = { DESCRIPTOR_LIMIT, DESCRIPTOR_LIMIT };

	must_succeed(setrlimit(RLIMIT_NOFILE, &limit), "setrlimit");
	while (dup(STDERR_FILENO) >= 0)
		continue;
}

int main(int argc, char **argv)
{
	struct endpoint endpoints[THREADS];
	struct pair pair;

	if (argc != 2)
		errx(EXIT_FAILURE, "usage: peer_without_descriptors KIND");
	const struct qp_kind *kind = qp_kind_find(argv[1]);
	pair_fork(&pair);
	struct ibv_context *context = endpoint_open_device(kind);

	for (unsigned i = 0; i < THREADS; i++) {
		endpoint_open_on(&endpoints[i], context, kind, 1, sizeof(uint64_t));
		endpoint_connect(&endpoints[i], &pair);
		if (pair.leads)
			write_word(&endpoints[i], 1);
	}
	pair_sync(&pair);
	if (!pair.leads)
		use_up_descriptors();
	pair_sync(&pair);
	if (pair.leads)
		write_from_threads(endpoints);
	pair_sync(&pair);
	for (unsigned i = 0; i < THREADS; i++)
		if (*(uint64_t *)endpoints[i].memory != UINT64_MAX)
			errx(EXIT_FAILURE, "thread %u's last write is missing", i);
	return pair_finish(&pair);
}
