/*
 * A process's registered memory. Between rounds all of it holds the guard byte, and each buffer is
 * wiped back to that as soon as the adapter is done with it. So a stray, late or repeated write
 * shows as a byte that is not the guard, and a late read as a wrong payload.
 */
#pragma once

#include "plan.h"

struct arena {
	uint8_t *memory;
	uint8_t *scratch;
	uint32_t guarded[2]; /* how much of each area holds the guard byte */
	uint8_t guard;       /* differs from the peer's, or copying its guard would go unseen */
};

void arena_init(struct arena *arena, const struct endpoint *endpoint);
void arena_free(struct arena *arena);

/* Makes sure that the area's used part holds the guard byte. */
void arena_prepare(struct arena *arena, const struct area *area);

/* The offset of the first byte of the area's used part that is not the guard, or -1. */
int64_t arena_find_damage(const struct arena *arena, const struct area *area);

void arena_fill(struct arena *arena, const struct buffer *buffer, uint64_t seed);

/* How many of the `length` bytes after the first `skip` are the payload of `seed`. */
size_t arena_match(struct arena *arena, const struct buffer *buffer, uint32_t skip, uint32_t length,
		   uint64_t seed);

/* Wipes only the first `length` bytes, so that the rest of the buffer acts as a guard. */
void arena_wipe(struct arena *arena, const struct buffer *buffer, uint32_t length);
