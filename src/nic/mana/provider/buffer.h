/* The memory of a queue, which the provider allocates and passes to the kernel. */
#pragma once

#include <stdint.h>

struct mana_buffer {
	void *start; /* NULL if there is none */
	uint32_t size;
};

/*
 * Computes the size of a queue for `count` entries: a power of two, and at least a page. Returns
 * -EINVAL if the kernel's ABI cannot express that size, and logs the attribute `name` as the cause.
 */
int mana_buffer_size(const char *name, uint32_t count, uint64_t entry_size, uint32_t *size);

/* Zeroed, and aligned to a page. */
int mana_buffer_alloc(struct mana_buffer *buffer, uint32_t size);
/* Harmless if there is none. */
void mana_buffer_free(struct mana_buffer *buffer);
