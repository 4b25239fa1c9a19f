/*
 * The program's memory: plots, with guard areas between them. A damaged pointer could name the
 * fuzzer's own memory, so the kernel layer is told that nothing else is mapped.
 *
 * AddressSanitizer reports a touch of a guard area. What it cannot see, such as a copy that Linux
 * makes, is found by comparing bytes when the input ends.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	ARENA_PAGE = 4096
};

/* Enough for a few more plots of any size that is used. */
bool arena_has_room(void);

/* Zeroed. It starts `offset` bytes into a page. */
void *arena_take(size_t size, size_t offset);

/* From now on that plot may only be read; or not be touched at all. */
void arena_freeze(void *plot);
void arena_withdraw(void *plot);

/* The address of a page that is really unmapped. */
uint64_t arena_hole(void);

/* Whether the program may read those bytes, or write them. */
bool arena_allows(uint64_t address, uint64_t size, bool is_written);

void arena_check_and_clear(void);
