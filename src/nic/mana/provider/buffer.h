/* The memory of a queue, which the provider allocates and passes to the kernel. */
#pragma once

#include "verbs/provider.h"
#include <stdint.h>

/*
 * Computes the size of a queue for `count` entries: a power of two, and at least a page. Returns
 * -EINVAL if the kernel's ABI cannot express that size, and logs the attribute `name` as the cause.
 */
int mana_buffer_size(const char *name, uint32_t count, uint64_t entry_size, uint32_t *size);

/* Zeroed, and aligned to a page. */
int mana_buffer_alloc(struct device_memory *buffer, uint32_t size);
