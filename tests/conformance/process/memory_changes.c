#include "conformance/process/memory_changes.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/suite.h"

enum {
	READ_WRITE = PROT_READ | PROT_WRITE,
	PRIVATE = MAP_PRIVATE | MAP_ANONYMOUS,
	/*
	 * The margin around the region in a block, which keeps the allocator's metadata outside it.
	 */
	MARGIN = 512 << 10,
	HEAP_BLOCK = REGION_BYTES + 2 * MARGIN,
	LARGE_BLOCK = 64 << 20,
	SMALL_BLOCK = 900,
	CACHED_BLOCKS = 7, /* of each size, for each thread */
	LARGEST_PAGE = 64 << 10,
};

static uint8_t *map(void *address, size_t length, int flags, int fd)
{
	void *memory = mmap(address, length, READ_WRITE, flags, fd, 0);

	assert_ptr_not_equal(memory, MAP_FAILED);
	return memory;
}

static uint8_t *bytes_of(const struct target *target)
{
	return target->region + target->offset;
}

static void map_private(struct target *target)
{
	target->region = map(NULL, REGION_BYTES, PRIVATE, -1);
}

/* Three mappings in a row, which one mremap() cannot move. */
static void map_in_pieces(struct target *target)
{
	map_private(target);
	assert_int_equal(madvise(target->region + (256 << 10), 64 << 10, MADV_DONTDUMP), 0);
}

static void map_shared(struct target *target)
{
	int fd = memfd_create("region", 0);

	assert_int_equal(ftruncate(fd, REGION_BYTES), 0);
	target->region = map(NULL, REGION_BYTES, MAP_SHARED, fd);
	target->alias = map(NULL, REGION_BYTES, MAP_SHARED, fd) + target->offset;
}

static void attach_segment(struct target *target)
{
	int id = shmget(IPC_PRIVATE, REGION_BYTES, 0600);

	target->region = shmat(id, NULL, 0);
	target->alias = shmat(id, NULL, 0);
	assert_int_equal(shmctl(id, IPC_RMID, NULL), 0);
}

static void grow_break(struct target *target)
{
	target->block = sbrk(HEAP_BLOCK);
	target->region = pointer_from(align_up((uintptr_t)target->block + MARGIN, LARGEST_PAGE));
}

static void allocate(struct target *target, size_t size)
{
	target->block = malloc(size);
	assert_non_null(target->block);
	target->region = pointer_from(align_up((uintptr_t)target->block + MARGIN, LARGEST_PAGE));
}

static void allocate_large(struct target *target)
{
	allocate(target, LARGE_BLOCK);
}

static void allocate_in_heap(struct target *target)
{
	assert_true(mallopt(M_MMAP_THRESHOLD, 4 * HEAP_BLOCK));
	allocate(target, HEAP_BLOCK);
}

static void allocate_with_neighbour(struct target *target)
{
	allocate_in_heap(target);
	target->neighbour = malloc(HEAP_BLOCK);
	assert_true((uintptr_t)target->neighbour > (uintptr_t)target->block);
}

static void *cache_fillers[CACHED_BLOCKS];

static void allocate_with_small_neighbour(struct target *target)
{
	for (size_t i = 0; i < CACHED_BLOCKS; i++)
		cache_fillers[i] = malloc(SMALL_BLOCK);
	allocate_in_heap(target);
	/* The first may come from gaps. */
	while ((uintptr_t)target->neighbour < (uintptr_t)target->block)
		target->neighbour = malloc(SMALL_BLOCK);
}

static void map_anew(struct target *target)
{
	target->new_memory =
		map(bytes_of(target), target->length, PRIVATE | MAP_FIXED_NOREPLACE, -1);
}

static void unmap(struct target *target)
{
	assert_int_equal(munmap(bytes_of(target), target->length), 0);
}

static void unmap_and_map(struct target *target)
{
	unmap(target);
	map_anew(target);
}

static void unmap_by_syscall(struct target *target)
{
	assert_int_equal(syscall(SYS_munmap, bytes_of(target), target->length), 0);
	map_anew(target);
}

static void map_over(struct target *target)
{
	target->new_memory = map(bytes_of(target), target->length, PRIVATE | MAP_FIXED, -1);
}

static void discard(struct target *target)
{
	assert_int_equal(madvise(bytes_of(target), target->length, MADV_DONTNEED), 0);
	if (target->alias) {
		target->alias = bytes_of(target);
		return;
	}
	target->new_memory = bytes_of(target);
	assert_true(is_all_zero(target->new_memory, target->length));
}

static void punch_hole(struct target *target)
{
	assert_int_equal(madvise(bytes_of(target), target->length, MADV_REMOVE), 0);
	target->new_memory = bytes_of(target);
	target->alias = NULL;
}

static void offer_for_reclaim(struct target *target)
{
	assert_int_equal(madvise(bytes_of(target), target->length, MADV_FREE), 0);
	assert_int_equal(madvise(bytes_of(target), target->length, MADV_PAGEOUT), 0);
	target->alias = bytes_of(target);
}

static void fail_to_change(struct target *target)
{
	assert_ptr_equal(
		mmap(bytes_of(target), target->length, READ_WRITE, MAP_SHARED | MAP_FIXED, -1, 0),
		MAP_FAILED);
	assert_fails(munmap(bytes_of(target) + 1, target->length), EINVAL);
	assert_int_equal(mlock(bytes_of(target), 1), 0);
	assert_fails(madvise(bytes_of(target), target->length, MADV_DONTNEED), EINVAL);
	target->alias = bytes_of(target);
}

static void make_read_only(struct target *target)
{
	assert_int_equal(mprotect(bytes_of(target), target->length, PROT_READ), 0);
	target->alias = bytes_of(target);
}

static void make_inaccessible(struct target *target)
{
	assert_int_equal(mprotect(bytes_of(target), target->length, PROT_NONE), 0);
}

static void protect_and_unprotect(struct target *target)
{
	make_inaccessible(target);
	assert_int_equal(mprotect(bytes_of(target), target->length, READ_WRITE), 0);
	target->alias = bytes_of(target);
}

static void protect_and_unmap(struct target *target)
{
	make_inaccessible(target);
	unmap_and_map(target);
}

static void move_away(struct target *target)
{
	uint8_t *to = map(NULL, target->length, PRIVATE, -1);

	target->alias = mremap(bytes_of(target), target->length, target->length,
			       MREMAP_MAYMOVE | MREMAP_FIXED, to);
	assert_ptr_equal(target->alias, to);
	map_anew(target);
}

static void move_over(struct target *target)
{
	target->new_memory =
		mremap(map(NULL, target->length, PRIVATE, -1), target->length, target->length,
		       MREMAP_MAYMOVE | MREMAP_FIXED, bytes_of(target));
	assert_ptr_equal(target->new_memory, bytes_of(target));
}

static void shrink(struct target *target)
{
	assert_ptr_equal(mremap(target->region, target->offset + target->length, target->offset, 0),
			 target->region);
	map_anew(target);
}

static void detach_segment(struct target *target)
{
	assert_int_equal(shmdt(target->region), 0);
	map_anew(target);
}

static void shrink_break(struct target *target)
{
	assert_ptr_equal(sbrk(0), (uint8_t *)target->block + HEAP_BLOCK);
	sbrk(-HEAP_BLOCK);
	assert_ptr_equal(sbrk(HEAP_BLOCK), target->block);
	target->new_memory = target->region;
}

/* malloc() must give the same addresses again, or the case would show nothing. */
static void allocate_again(struct target *target, size_t size)
{
	target->block = malloc(size);
	assert_in_range((uintptr_t)target->region, (uintptr_t)target->block,
			(uintptr_t)target->block + size - REGION_BYTES);
	target->new_memory = target->region;
}

static void free_large(struct target *target)
{
	free(target->block);
	allocate_again(target, LARGE_BLOCK);
}

static void free_last_block(struct target *target)
{
	free(target->block);
	allocate_again(target, HEAP_BLOCK);
}

static void free_then_neighbour(struct target *target)
{
	free(target->block);
	free(target->neighbour);
	allocate_again(target, HEAP_BLOCK);
}

static void free_then_small_neighbour(struct target *target)
{
	for (size_t i = 0; i < CACHED_BLOCKS; i++)
		free(cache_fillers[i]);
	free_then_neighbour(target);
}

static void free_then_trim(struct target *target)
{
	free(target->block);
	malloc_trim(0);
	allocate_again(target, HEAP_BLOCK);
}

/* The heap cannot shrink, so these are the same pages, and a cached key is still good. */
static void free_and_reuse(struct target *target)
{
	free_last_block(target);
	target->alias = target->new_memory;
	target->new_memory = NULL;
}

static void reallocate_elsewhere(struct target *target)
{
	uintptr_t before = (uintptr_t)target->block;

	/* If the next address is free, this takes it. */
	(void)mmap(pointer_from(align_up(before + LARGE_BLOCK, sysconf(_SC_PAGESIZE))), 1,
		   PROT_NONE, PRIVATE | MAP_FIXED_NOREPLACE, -1, 0);
	target->block = realloc(target->block, 2 * (size_t)LARGE_BLOCK);
	assert_int_not_equal((uintptr_t)target->block, before);
	target->alias = target->region + ((uintptr_t)target->block - before);
	map_anew(target);
}

static void reallocate_smaller(struct target *target)
{
	target->block = realloc(target->block, MARGIN / 2);
	map_anew(target);
}

static void reallocate_smaller_in_heap(struct target *target)
{
	target->neighbour = realloc(target->block, MARGIN / 4);
	allocate_again(target, HEAP_BLOCK);
}

const struct memory_change memory_changes[] = {
	{ "munmap", map_private, unmap, ALL_OR_PART },
	{ "munmap_and_mmap", map_private, unmap_and_map, ALL_OR_PART },
	{ "munmap_of_several_mappings", map_in_pieces, unmap_and_map, ALL_OR_PART },
	{ "munmap_of_shared", map_shared, unmap_and_map, ALL_OR_PART },
	{ "munmap_by_syscall", map_private, unmap_by_syscall, ALL },
	{ "map_fixed", map_private, map_over, ALL_OR_PART },
	{ "map_fixed_over_shared", map_shared, map_over, ALL_OR_PART },
	{ "madv_dontneed", map_private, discard, ALL_OR_PART },
	{ "madv_dontneed_of_shared", map_shared, discard, ALL_OR_PART },
	{ "madv_remove", map_shared, punch_hole, ALL_OR_PART },
	{ "madv_free", map_private, offer_for_reclaim, ALL },
	{ "calls_that_fail", map_private, fail_to_change, ALL },
	{ "mprotect_read_only", map_private, make_read_only, ALL_OR_PART },
	{ "mprotect_none", map_private, make_inaccessible, ALL_OR_PART },
	{ "mprotect_of_shared", map_shared, make_read_only, ALL_OR_PART },
	{ "mprotect_and_back", map_private, protect_and_unprotect, ALL_OR_PART },
	{ "mprotect_and_munmap", map_private, protect_and_unmap, ALL_OR_PART },
	{ "mremap_away", map_private, move_away, ALL_OR_PART },
	{ "mremap_over", map_private, move_over, ALL_OR_PART },
	{ "mremap_smaller", map_private, shrink, PART },
	{ "shmdt", attach_segment, detach_segment, ALL },
	{ "sbrk", grow_break, shrink_break, ALL },
	{ "free_of_64_mib", allocate_large, free_large, ALL },
	{ "free_shrinks_heap", allocate_in_heap, free_last_block, ALL | IN_THREAD },
	{ "later_free_shrinks_heap", allocate_with_neighbour, free_then_neighbour,
	  ALL | IN_THREAD },
	{ "small_free_shrinks_heap", allocate_with_small_neighbour, free_then_small_neighbour,
	  IN_THREAD },
	{ "malloc_trim", allocate_with_neighbour, free_then_trim, ALL | IN_THREAD },
	{ "free_keeps_pages_in_heap", allocate_with_neighbour, free_and_reuse, ALL | IN_THREAD },
	{ "realloc_elsewhere", allocate_large, reallocate_elsewhere, ALL },
	{ "realloc_smaller", allocate_large, reallocate_smaller, ALL },
	{ "realloc_shrinks_heap", allocate_in_heap, reallocate_smaller_in_heap, ALL },
	{ 0 },
};
