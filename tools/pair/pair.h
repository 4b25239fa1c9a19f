/*
 * Two processes that run the same code, and a side channel between them that does not cross the
 * adapter. The demo, the benchmarks and the traffic test are built on this folder. It uses public
 * verbs alone, so they run on any providers.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct pair {
	bool leads; /* true in exactly one of the two */
	bool shares_core;
	int from_peer;
	int to_peer;
	pid_t child; /* 0 unless this process forked its peer */
};

/* Returns in both processes. The parent leads. */
void pair_fork(struct pair *pair);

/* For processes that already share two pipes. The leader writes to `downstream`. */
void pair_init(struct pair *pair, bool leads, int downstream, int upstream);

/* Gives each process a core of its own, if there are two. */
void pair_pin(struct pair *pair);

/* Trades a small value with the peer, sleeping in read() until the peer does the same. */
void pair_swap(const struct pair *pair, const void *mine, void *theirs, size_t size);

/* Returns once both have called it. */
void pair_sync(const struct pair *pair);

bool pair_is_broken(const struct pair *pair);

/* Waits for any child, and returns an exit status that is a failure if the child failed. */
int pair_finish(const struct pair *pair);
