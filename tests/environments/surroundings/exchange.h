/*
 * Verified traffic on every adapter at once, small enough to run under valgrind: a send, and writes
 * and reads from 8 bytes to 1 MiB. All of it lands in heap memory that nothing has written before.
 */
#pragma once

#include "pair/endpoint.h"

enum {
	EXCHANGE_ADAPTERS = 4
};

struct exchange {
	const struct pair *pair; /* NULL if each QP is its own peer */
	unsigned rounds;
	struct exchange_end {
		struct endpoint endpoint;
		uint8_t *mapped_memory; /* the endpoint's own, which the heap's stands in for */
		struct ibv_mr *mapped_mr;
	} ends[EXCHANGE_ADAPTERS];
};

/* Any failure in these ends the process. */
void exchange_open(struct exchange *exchange, const struct pair *pair);
void exchange_close(struct exchange *exchange);

/* Small writes back and forth, which each process of a pair awaits by spinning on its memory. */
void exchange_ping_pong(struct exchange *exchange);

/* Sends of bytes that nobody has set, as the padding of a program's structures may be. */
void exchange_unset_bytes(struct exchange *exchange);

/*
 * The leader posts while the follower sleeps, and then they change places. `before_posting`, unless
 * NULL, is called in both just before the leader posts.
 */
void exchange_round(struct exchange *exchange, void (*before_posting)(const struct exchange *));
