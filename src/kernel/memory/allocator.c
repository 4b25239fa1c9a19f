#include "kernel/memory/allocator.h"

#include "check/check.h"
#include "check/unmapped.h"
#include "engine/engine.h"
#include "kernel/memory/address_space.h"
#include "pin/changes.h"

enum {
	/*
	 * glibc keeps smaller blocks in a cache for each thread, and seldom shrinks a heap for one.
	 */
	CACHED_BLOCK_LIMIT = 1056
};

/* The state recorded before a heap block is freed, to tell afterwards if the heap shrank. */
struct heap_watch {
	struct heap_chain chain;
	uint64_t pins_opened;
	bool is_locked;
};

/* Whether freeing the block would leave pinned bytes in the free space at the end of its heap. */
static bool may_expose_pins(const void *block)
{
	uintptr_t end = pins_backed_up ? heap_end_after(block) : 0;

	return end && pins_overlap((struct address_range){ heap_space_before(block).start, end });
}

static struct heap_watch watch_heap(const void *block)
{
	struct address_range bytes = heap_block_range(block);
	bool is_pinned = pins_overlap(bytes);
	bool may_shrink = may_expose_pins(block);
	bool is_likely_to_shrink = may_shrink && heap_size_word(block) > CACHED_BLOCK_LIMIT;
	struct heap_watch watch;

	/* If the heap is likely to shrink, keep the adapters stopped until look_for_losses(). */
	watch.is_locked = (is_pinned || is_likely_to_shrink) && address_space_lock();
	if (watch.is_locked) {
		/*
		 * Back up the free space before the block again: peers may have written to it
		 * since.
		 */
		if (is_likely_to_shrink)
			bytes.start = heap_space_before(block).start;
		engine_revoke(bytes);
		pins_back_up(bytes);
	}
	watch.pins_opened = pins_opened;
	/* Reading a thread arena's heaps takes system calls, so skip it unless it may matter. */
	if (watch.is_locked || may_shrink || !(heap_size_word(block) & HEAP_IN_THREAD_ARENA))
		watch.chain = heap_chain_of(block);
	else
		watch.chain.count = 0;
	return watch;
}

static void look_for_losses(const struct heap_watch *watch)
{
	for (unsigned i = 0; i < watch->chain.count; i++) {
		struct address_range lost = heap_find_loss(watch->chain.heaps[i]);

		if (likely(lost.start >= lost.end) || !pins_overlap(lost) || !address_space_lock())
			continue;
		engine_revoke(lost);
		if (check_is_on)
			check_unmapping(lost);
		pins_use_backup(lost, watch->pins_opened);
		engine_unlock();
	}
	if (watch->is_locked)
		engine_unlock();
}

static bool lock_if_mapping_is_pinned(const void *block)
{
	if (!pins_overlap(heap_mapping_of(block)) || !address_space_lock())
		return false;
	engine_revoke(heap_mapping_of(block));
	if (check_is_on)
		check_unmapping(heap_mapping_of(block));
	return true;
}

static void keep_mapping(const void *block)
{
	if (!lock_if_mapping_is_pinned(block))
		return;
	/* glibc has yet to read the block's header, so that page must stay readable. */
	pins_keep(heap_mapping_of(block), PIN_UNMAPPED, (uintptr_t)block);
	engine_unlock();
}

void allocator_free(void *block, void (*libc_free)(void *))
{
	struct heap_watch watch;

	if (heap_size_word(block) & HEAP_HAS_OWN_MAPPING) {
		keep_mapping(block);
		libc_free(block);
		return;
	}
	watch = watch_heap(block);
	libc_free(block);
	look_for_losses(&watch);
}

/* glibc resizes a block that has its own mapping with mremap(), so the pins follow the block. */
static void *resize_mapping(void *block, size_t size, void *(*libc_realloc)(void *, size_t))
{
	struct address_range before = heap_mapping_of(block);
	uintptr_t address = (uintptr_t)block;
	uintptr_t followed_until = before.start;
	uintptr_t shift;
	void *resized;

	if (!lock_if_mapping_is_pinned(block))
		return libc_realloc(block, size);
	if (size < before.end - address)
		pins_back_up((struct address_range){ address + size, before.end });
	resized = libc_realloc(block, size);
	shift = (uintptr_t)resized - address;
	if (resized) {
		if ((heap_size_word(resized) & HEAP_HAS_OWN_MAPPING) && shift % page_size() == 0)
			followed_until = MIN_OF(heap_mapping_of(resized).end - shift, before.end);
		pins_use_backup((struct address_range){ followed_until, before.end }, pins_opened);
		pins_follow((struct address_range){ before.start, followed_until },
			    (intptr_t)shift);
	}
	engine_unlock();
	return resized;
}

void *allocator_realloc(void *block, size_t size, void *(*libc_realloc)(void *, size_t))
{
	struct heap_watch watch;
	void *resized;

	if (heap_size_word(block) & HEAP_HAS_OWN_MAPPING) {
		if (size)
			return resize_mapping(block, size, libc_realloc);
		keep_mapping(block);
		return libc_realloc(block, size);
	}
	watch = watch_heap(block);
	resized = libc_realloc(block, size);
	look_for_losses(&watch);
	return resized;
}

int allocator_trim(size_t pad, int (*libc_trim)(size_t))
{
	int result;

	if (!pins_backed_up || !address_space_lock())
		return libc_trim(pad);
	engine_revoke((struct address_range){ 0, INTPTR_MAX });
	pins_make_resident();
	result = libc_trim(pad);
	pins_use_backup_where_discarded();
	engine_unlock();
	return result;
}
