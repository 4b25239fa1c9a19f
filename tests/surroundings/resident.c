/*
 * Usage: resident lead|follow [GATE]
 *        resident threads
 *
 * The program that is put in each kind of surroundings. It meets its peer in the current directory,
 * and prints "verified" if all went well. Before its last round it passes resident_pauses(), where
 * it reads a line from the FIFO called GATE. With `threads`, it has several that talk to
 * themselves.
 */
#include <pthread.h>
#include <stdio.h>

#include "exchange.h"
#include "pair/must.h"

enum {
	THREADS = 3
};

static const char *gate_path;

void resident_pauses(const struct exchange *exchange);

__attribute__((noinline)) void resident_pauses(const struct exchange *exchange)
{
	FILE *gate;

	printf("paused before round %u\n", exchange->rounds);
	fflush(stdout);
	if (!gate_path)
		return;
	gate = must_exist(fopen(gate_path, "r"), gate_path);
	fgetc(gate);
	fclose(gate);
}

/* The first round sets up the links, which only then know how they can move large payloads. */
static void *converse(void *pair)
{
	struct exchange exchange;

	exchange_open(&exchange, pair);
	exchange_round(&exchange, NULL);
	exchange_round(&exchange, resident_pauses);
	exchange_close(&exchange);
	return NULL;
}

static void converse_in_threads(void)
{
	pthread_t threads[THREADS];

	for (size_t i = 0; i < THREADS; i++)
		must_succeed(pthread_create(&threads[i], NULL, converse, NULL), "pthread_create");
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
	struct pair pair;

	if (argc < 2)
		errx(EXIT_FAILURE, "usage: resident lead|follow|threads [GATE]");
	gate_path = argv[2];
	if (strcmp(argv[1], "threads") == 0) {
		converse_in_threads();
	} else {
		pair_meet(&pair, ".", strcmp(argv[1], "lead") == 0);
		converse(&pair);
	}
	puts("verified");
	return 0;
}
