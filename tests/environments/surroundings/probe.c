/*
 * Usage: probe lead|follow [gated|starved]
 *        probe alone|threads|forked [racy]
 *
 * The program that is put in each kind of surroundings. It meets its peer in the current directory,
 * and prints "verified" if all went well. Before its second round it passes probe_pauses().
 *
 *   gated     it waits there for a byte from the FIFO called `gate`
 *   starved   it has no descriptor left when its peer first calls
 *   threads   several threads each talk to themselves
 *   forked    so does a child, forked while the adapters are open
 *   racy      the threads share a variable, with nothing but verbs between its uses
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "exchange.h"
#include "pair/must.h"
#include "support/pair_meet.h"

enum {
	THREADS = 3
};

static const char *quirk = "";
static volatile bool has_raced;

void probe_pauses(const struct exchange *exchange);

__attribute__((noinline)) void probe_pauses(const struct exchange *exchange)
{
	FILE *gate;

	if (strcmp(quirk, "gated") != 0)
		return;
	printf("paused before round %u\n", exchange->rounds);
	fflush(stdout);
	gate = must_exist(fopen("gate", "r"), "gate");
	fgetc(gate);
	fclose(gate);
}

/* The first round sets up the links, which only then know how they can move large payloads. */
static void *converse(void *pair)
{
	struct exchange exchange;

	exchange_open(&exchange, pair);
	while (strcmp(quirk, "starved") == 0 && open("/dev/null", O_RDONLY) >= 0)
		continue;
	exchange_round(&exchange, NULL);
	if (strcmp(quirk, "racy") == 0)
		has_raced = true;
	exchange_round(&exchange, probe_pauses);
	exchange_unset_bytes(&exchange);
	if (pair)
		exchange_ping_pong(&exchange);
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

static void converse_in_child_of_an_open_adapter(void)
{
	struct exchange parents;
	struct pair pair;

	exchange_open(&parents, NULL);
	pair_fork(&pair);
	if (!pair.leads) {
		converse(NULL);
		exit(0);
	}
	if (pair_finish(&pair))
		errx(EXIT_FAILURE, "the child failed");
	exchange_close(&parents);
}

int main(int argc, char **argv)
{
	struct pair pair;

	if (argc < 2)
		errx(EXIT_FAILURE, "usage: probe lead|follow|alone|threads|forked [QUIRK]");
	if (argc > 2)
		quirk = argv[2];
	if (strcmp(argv[1], "alone") == 0) {
		converse(NULL);
	} else if (strcmp(argv[1], "threads") == 0) {
		converse_in_threads();
	} else if (strcmp(argv[1], "forked") == 0) {
		converse_in_child_of_an_open_adapter();
	} else {
		pair_meet(&pair, ".", strcmp(argv[1], "lead") == 0);
		converse(&pair);
	}
	puts("verified");
	return 0;
}
