/* The memory of a queue, which the provider allocates and then shows to the kernel. */
#pragma once

#include <stdint.h>

struct mana_buffer {
	void *start; /* NULL if there is none */
	uint32_t size;
};

/*
 * The size of a queue for `count` entries: a power of two, and at least a page even for none.
 * Returns -EINVAL, blaming the attribute `name`, if the kernel's ABI cannot express it.
 */
int mana_buffer_size(const char *name, uint32_t count, uint64_t entry_size, uint32_t *size);

/* Zeroed, and aligned to a page. */
int mana_buffer_alloc(struct mana_buffer *buffer, uint32_t size);
/* Harmless if there is none. */
void mana_buffer_free(struct mana_buffer *buffer);
