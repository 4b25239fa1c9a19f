/* Payloads are made and compared in one piece, in scratch memory. */
#include "arena.h"

#include "pair/must.h"
#include "pair/pattern.h"
#include "util/bits.h"

void arena_init(struct arena *arena, const struct endpoint *endpoint)
{
	*arena = (struct arena){
		.memory = endpoint->memory,
		.scratch = must_exist(malloc(plan_area_bytes(endpoint)), "malloc"),
		.guard = endpoint->pair->leads ? 0xa5 : 0x3c,
	};
}

void arena_free(struct arena *arena)
{
	free(arena->scratch);
}

void arena_prepare(struct arena *arena, const struct area *area)
{
	uint32_t *guarded = &arena->guarded[area->start != 0];

	if (area->used <= *guarded)
		return;
	memset(arena->memory + area->start + *guarded, arena->guard, area->used - *guarded);
	*guarded = area->used;
}

int64_t arena_find_damage(const struct arena *arena, const struct area *area)
{
	const uint8_t *bytes = arena->memory + area->start;

	if (!area->used || (bytes[0] == arena->guard && !memcmp(bytes, bytes + 1, area->used - 1)))
		return -1;
	uint32_t at = 0;
	while (at < area->used - 1 && bytes[at] == arena->guard)
		at++;
	return area->start + at;
}

void arena_fill(struct arena *arena, const struct buffer *buffer, uint64_t seed)
{
	const uint8_t *next = arena->scratch;

	pattern_fill(arena->scratch, buffer->length, seed);
	for (unsigned i = 0; i < buffer->piece_count; i++) {
		memcpy(arena->memory + buffer->pieces[i].offset, next, buffer->pieces[i].length);
		next += buffer->pieces[i].length;
	}
}

size_t arena_match(struct arena *arena, const struct buffer *buffer, uint32_t skip, uint32_t length,
		   uint64_t seed)
{
	uint8_t *next = arena->scratch;

	for (unsigned i = 0; i < buffer->piece_count; i++) {
		memcpy(next, arena->memory + buffer->pieces[i].offset, buffer->pieces[i].length);
		next += buffer->pieces[i].length;
	}
	return pattern_match(arena->scratch + skip, length, seed);
}

void arena_wipe(struct arena *arena, const struct buffer *buffer, uint32_t length)
{
	for (unsigned i = 0; i < buffer->piece_count; i++) {
		uint32_t share = MIN_OF(length, buffer->pieces[i].length);

		memset(arena->memory + buffer->pieces[i].offset, arena->guard, share);
		length -= share;
	}
}
