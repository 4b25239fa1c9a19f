/*
 * Predicts what glibc's allocator will do with a block, from its headers. glibc unmaps memory
 * without passing a wrapper: a large block as soon as it is freed, and others whenever a later
 * free() lets it shrink their heap. These layouts have been the same since glibc 2.3.
 */
#pragma once

#include "pin/pages.h"
#include "util/bits.h"

enum {
	/* Flags in the low bits of the size that stands before each block. */
	HEAP_FOLLOWS_USED_BLOCK = 1,
	HEAP_HAS_OWN_MAPPING = 2,
	HEAP_IN_THREAD_ARENA = 4,
	HEAP_FLAGS = 7,
	HEAP_HEADER_SIZE = 2 * sizeof(size_t),
	/* One free() can delete several of an arena's heaps, and shrink the one before them. */
	HEAP_CHAIN_LIMIT = 4,
};

/* The size word before the block, including its HEAP_FLAGS. */
static inline size_t heap_size_word(const void *block)
{
	return __atomic_load_n((const size_t *)block - 1, __ATOMIC_RELAXED);
}

static inline struct address_range heap_block_range(const void *block)
{
	size_t size = heap_size_word(block) & ~(size_t)HEAP_FLAGS;

	return (struct address_range){ (uintptr_t)block, (uintptr_t)block + size - sizeof(size_t) };
}

/* The whole mapping of a block that has HEAP_HAS_OWN_MAPPING. */
static inline struct address_range heap_mapping_of(const void *block)
{
	uintptr_t header = (uintptr_t)block - HEAP_HEADER_SIZE;

	return (struct address_range){ header - ((const size_t *)block)[-2],
				       header + (heap_size_word(block) & ~(size_t)HEAP_FLAGS) };
}

/* The free space that lies just before a block of a heap. It may be empty. */
static inline struct address_range heap_space_before(const void *block)
{
	size_t size = heap_size_word(block) & HEAP_FOLLOWS_USED_BLOCK
			      ? 0
			      : __atomic_load_n((const size_t *)block - 2, __ATOMIC_RELAXED);

	return (struct address_range){ (uintptr_t)block - MIN_OF(size, (uintptr_t)block),
				       (uintptr_t)block };
}

/* Where the main heap ends. */
uintptr_t heap_break(void);

/* The heaps that freeing a block may shrink. The main heap has the start 0. */
struct heap_chain {
	struct address_range heaps[HEAP_CHAIN_LIMIT];
	unsigned count;
};

struct heap_chain heap_chain_of(const void *block);

/* Where the block's heap ends, if nothing but free space follows the block. Otherwise 0. */
uintptr_t heap_end_after(const void *block);

/* The pages that a heap has lost since heap_chain_of() recorded its range. */
struct address_range heap_find_loss(struct address_range heap);
