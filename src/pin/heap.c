#include "pin/heap.h"

#include "util/bits.h"

/* A heap of a thread's arena starts at a multiple of this, with a struct heap_header. */
#define HEAP_ALIGNMENT (UINT64_C(64) << 20)

struct heap_header {
	const void *arena;
	const struct heap_header *previous;
	size_t size;
};

extern void *__curbrk;

uintptr_t heap_break(void)
{
	return (uintptr_t)__atomic_load_n(&__curbrk, __ATOMIC_RELAXED);
}

/* Empty if the heap has been deleted, or if a tunable has given heaps another alignment. */
static struct address_range read_heap(uintptr_t start)
{
	const struct heap_header *header = pointer_from(start);
	size_t size =
		page_touch(start, false) ? __atomic_load_n(&header->size, __ATOMIC_RELAXED) : 0;

	return (struct address_range){ start, start + (size <= HEAP_ALIGNMENT ? size : 0) };
}

struct heap_chain heap_chain_of(const void *block)
{
	struct heap_chain chain = { 0 };
	uintptr_t start = (uintptr_t)block & -HEAP_ALIGNMENT;

	if (!(heap_size_word(block) & HEAP_IN_THREAD_ARENA))
		return (struct heap_chain){ { { 0, heap_break() } }, 1 };
	while (start && start % HEAP_ALIGNMENT == 0 && chain.count < HEAP_CHAIN_LIMIT) {
		struct address_range heap = read_heap(start);

		if (heap.end == start)
			break;
		chain.heaps[chain.count++] = heap;
		start = (uintptr_t)((const struct heap_header *)pointer_from(start))->previous;
	}
	return chain;
}

uintptr_t heap_end_after(const void *block)
{
	const uint8_t *next =
		(const uint8_t *)block + (heap_size_word(block) & ~(size_t)HEAP_FLAGS);
	uintptr_t end = heap_block_range(next).end - sizeof(size_t);

	/*
	 * Assume that a next block that ends on a page boundary is the last of a thread arena's
	 * heap. Other blocks seldom do, and a wrong guess costs only time.
	 */
	if (heap_size_word(block) & HEAP_IN_THREAD_ARENA)
		return end % page_size() ? 0 : end;
	return end == heap_break() ? end : 0;
}

struct address_range heap_find_loss(struct address_range heap)
{
	uintptr_t end = heap.start ? read_heap(heap.start).end : heap_break();

	return (struct address_range){ page_ceiling(end), page_ceiling(heap.end) };
}
