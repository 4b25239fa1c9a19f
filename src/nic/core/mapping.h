/*
 * Memory that a device shares with its provider: rings and doorbells. The command descriptor is a
 * memfd and a mapping key is an offset into it, so the program's mmap() needs no wrapper.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct mapping_window;

/* One for each context. Set `next_key` to the key that the first mapping should get. */
struct mapping_space {
	int fd; /* the kernel layer's own descriptor for the memfd */
	uint64_t next_key;
	struct mapping_window *newest; /* may be NULL */
	bool is_closing; /* if set, pages are not freed: a forked child may be copying them */
};

struct mapping {
	void *memory; /* the device's view, zeroed at first; NULL if there is none */
	size_t size;
	uint64_t key;
	struct mapping_window *window;
};

/* `size` is rounded up to whole pages. Returns 0 or -errno. */
int mapping_create(struct mapping_space *space, size_t size, struct mapping *mapping);

/* Harmless on a zeroed struct mapping. */
void mapping_destroy(struct mapping_space *space, struct mapping *mapping);
