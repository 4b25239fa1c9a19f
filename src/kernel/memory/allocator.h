/*
 * Registered memory that is given back to glibc's allocator (pin/heap.h). Other allocators need
 * nothing here, since they release memory through the calls of kernel/memory/address_space.h.
 *
 * A block with its own mapping has its pinned pages moved aside before it is freed. A block in a
 * heap must stay where it is: its pages are the same when malloc() gives them out again, and
 * registration caches rely on that. So it gets a backup, which takes over if the heap shrinks.
 */
#pragma once

#include "pin/heap.h"
#include "util/bits.h"

/* False if freeing or resizing the block cannot affect any pin. */
static inline bool allocator_may_concern_pins(const void *block)
{
	size_t shortest = atomic_load_explicit(&pins_shortest, memory_order_relaxed);

	/* A block that is shorter than both a page and the shortest pin is taken to hold no pin. */
	return shortest != SIZE_MAX && block &&
	       (heap_size_word(block) >= MIN_OF(shortest, 4096) ||
		atomic_load_explicit(&pins_backed_up, memory_order_relaxed));
}

/* Each calls the glibc function that it is given, and preserves the pins that the call affects. */
void allocator_free(void *block, void (*libc_free)(void *));
void *allocator_realloc(void *block, size_t size, void *(*libc_realloc)(void *, size_t));
int allocator_trim(size_t pad, int (*libc_trim)(size_t));
