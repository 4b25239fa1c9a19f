/*
 * Memory that a device shares with its provider: rings and doorbells. The command descriptor is a
 * memfd and a mapping key is an offset into it, so the program's mmap() needs no wrapper.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* One for each context. */
struct mapping_space {
	int fd; /* the kernel layer's own descriptor for the memfd */
	uint64_t next_key;
};

struct mapping {
	void *memory; /* the device's view, zeroed at first; NULL if there is none */
	size_t size;
	uint64_t key;
};

/* `size` is rounded up to whole pages. Returns 0 or -errno. */
int mapping_create(struct mapping_space *space, size_t size, struct mapping *mapping);

/* Harmless on a zeroed struct mapping. */
void mapping_destroy(struct mapping_space *space, struct mapping *mapping);
