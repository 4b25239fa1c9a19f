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
	/* Round the region in a block, so that the allocator's own notes stay outside it. */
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

static uint8_t *bytes_of(const struct scene *scene)
{
	return scene->region + scene->offset;
}

static void map_private(struct scene *scene)
{
	scene->region = map(NULL, REGION_BYTES, PRIVATE, -1);
}

/* Three mappings in a row, which one mremap() cannot move. */
static void map_in_pieces(struct scene *scene)
{
	map_private(scene);
	assert_int_equal(madvise(scene->region + (256 << 10), 64 << 10, MADV_DONTDUMP), 0);
}

static void map_shared(struct scene *scene)
{
	int fd = memfd_create("region", 0);

	assert_int_equal(ftruncate(fd, REGION_BYTES), 0);
	scene->region = map(NULL, REGION_BYTES, MAP_SHARED, fd);
	scene->alias = map(NULL, REGION_BYTES, MAP_SHARED, fd) + scene->offset;
}

static void attach_segment(struct scene *scene)
{
	int id = shmget(IPC_PRIVATE, REGION_BYTES, 0600);

	scene->region = shmat(id, NULL, 0);
	scene->alias = shmat(id, NULL, 0);
	assert_int_equal(shmctl(id, IPC_RMID, NULL), 0);
}

static void grow_break(struct scene *scene)
{
	scene->block = sbrk(HEAP_BLOCK);
	scene->region = pointer_from(align_up((uintptr_t)scene->block + MARGIN, LARGEST_PAGE));
}

static void allocate(struct scene *scene, size_t size)
{
	scene->block = malloc(size);
	assert_non_null(scene->block);
	scene->region = pointer_from(align_up((uintptr_t)scene->block + MARGIN, LARGEST_PAGE));
}

static void allocate_large(struct scene *scene)
{
	allocate(scene, LARGE_BLOCK);
}

static void allocate_in_heap(struct scene *scene)
{
	assert_true(mallopt(M_MMAP_THRESHOLD, 4 * HEAP_BLOCK));
	allocate(scene, HEAP_BLOCK);
}

static void allocate_with_neighbour(struct scene *scene)
{
	allocate_in_heap(scene);
	scene->neighbour = malloc(HEAP_BLOCK);
	assert_true((uintptr_t)scene->neighbour > (uintptr_t)scene->block);
}

static void *cache_fillers[CACHED_BLOCKS];

static void allocate_with_small_neighbour(struct scene *scene)
{
	for (size_t i = 0; i < CACHED_BLOCKS; i++)
		cache_fillers[i] = malloc(SMALL_BLOCK);
	allocate_in_heap(scene);
	/* The first may come from gaps. */
	while ((uintptr_t)scene->neighbour < (uintptr_t)scene->block)
		scene->neighbour = malloc(SMALL_BLOCK);
}

static void map_anew(struct scene *scene)
{
	scene->new_memory = map(bytes_of(scene), scene->length, PRIVATE | MAP_FIXED_NOREPLACE, -1);
}

static void unmap(struct scene *scene)
{
	assert_int_equal(munmap(bytes_of(scene), scene->length), 0);
}

static void unmap_and_map(struct scene *scene)
{
	unmap(scene);
	map_anew(scene);
}

static void unmap_by_syscall(struct scene *scene)
{
	assert_int_equal(syscall(SYS_munmap, bytes_of(scene), scene->length), 0);
	map_anew(scene);
}

static void map_over(struct scene *scene)
{
	scene->new_memory = map(bytes_of(scene), scene->length, PRIVATE | MAP_FIXED, -1);
}

static void discard(struct scene *scene)
{
	assert_int_equal(madvise(bytes_of(scene), scene->length, MADV_DONTNEED), 0);
	if (scene->alias) {
		scene->alias = bytes_of(scene);
		return;
	}
	scene->new_memory = bytes_of(scene);
	assert_true(is_all_zero(scene->new_memory, scene->length));
}

static void punch_hole(struct scene *scene)
{
	assert_int_equal(madvise(bytes_of(scene), scene->length, MADV_REMOVE), 0);
	scene->new_memory = bytes_of(scene);
	scene->alias = NULL;
}

static void offer_for_reclaim(struct scene *scene)
{
	assert_int_equal(madvise(bytes_of(scene), scene->length, MADV_FREE), 0);
	assert_int_equal(madvise(bytes_of(scene), scene->length, MADV_PAGEOUT), 0);
	scene->alias = bytes_of(scene);
}

static void fail_to_change(struct scene *scene)
{
	assert_ptr_equal(
		mmap(bytes_of(scene), scene->length, READ_WRITE, MAP_SHARED | MAP_FIXED, -1, 0),
		MAP_FAILED);
	assert_fails(munmap(bytes_of(scene) + 1, scene->length), EINVAL);
	assert_int_equal(mlock(bytes_of(scene), 1), 0);
	assert_fails(madvise(bytes_of(scene), scene->length, MADV_DONTNEED), EINVAL);
	scene->alias = bytes_of(scene);
}

static void make_read_only(struct scene *scene)
{
	assert_int_equal(mprotect(bytes_of(scene), scene->length, PROT_READ), 0);
	scene->alias = bytes_of(scene);
}

static void make_inaccessible(struct scene *scene)
{
	assert_int_equal(mprotect(bytes_of(scene), scene->length, PROT_NONE), 0);
}

static void protect_and_unprotect(struct scene *scene)
{
	make_inaccessible(scene);
	assert_int_equal(mprotect(bytes_of(scene), scene->length, READ_WRITE), 0);
	scene->alias = bytes_of(scene);
}

static void protect_and_unmap(struct scene *scene)
{
	make_inaccessible(scene);
	unmap_and_map(scene);
}

static void move_away(struct scene *scene)
{
	uint8_t *to = map(NULL, scene->length, PRIVATE, -1);

	scene->alias = mremap(bytes_of(scene), scene->length, scene->length,
			      MREMAP_MAYMOVE | MREMAP_FIXED, to);
	assert_ptr_equal(scene->alias, to);
	map_anew(scene);
}

static void move_over(struct scene *scene)
{
	scene->new_memory = mremap(map(NULL, scene->length, PRIVATE, -1), scene->length,
				   scene->length, MREMAP_MAYMOVE | MREMAP_FIXED, bytes_of(scene));
	assert_ptr_equal(scene->new_memory, bytes_of(scene));
}

static void shrink(struct scene *scene)
{
	assert_ptr_equal(mremap(scene->region, scene->offset + scene->length, scene->offset, 0),
			 scene->region);
	map_anew(scene);
}

static void detach_segment(struct scene *scene)
{
	assert_int_equal(shmdt(scene->region), 0);
	map_anew(scene);
}

static void shrink_break(struct scene *scene)
{
	assert_ptr_equal(sbrk(0), (uint8_t *)scene->block + HEAP_BLOCK);
	sbrk(-HEAP_BLOCK);
	assert_ptr_equal(sbrk(HEAP_BLOCK), scene->block);
	scene->new_memory = scene->region;
}

/* malloc() must give the same addresses again, or the case would show nothing. */
static void allocate_again(struct scene *scene, size_t size)
{
	scene->block = malloc(size);
	assert_in_range((uintptr_t)scene->region, (uintptr_t)scene->block,
			(uintptr_t)scene->block + size - REGION_BYTES);
	scene->new_memory = scene->region;
}

static void free_large(struct scene *scene)
{
	free(scene->block);
	allocate_again(scene, LARGE_BLOCK);
}

static void free_last_block(struct scene *scene)
{
	free(scene->block);
	allocate_again(scene, HEAP_BLOCK);
}

static void free_then_neighbour(struct scene *scene)
{
	free(scene->block);
	free(scene->neighbour);
	allocate_again(scene, HEAP_BLOCK);
}

static void free_then_small_neighbour(struct scene *scene)
{
	for (size_t i = 0; i < CACHED_BLOCKS; i++)
		free(cache_fillers[i]);
	free_then_neighbour(scene);
}

static void free_then_trim(struct scene *scene)
{
	free(scene->block);
	malloc_trim(0);
	allocate_again(scene, HEAP_BLOCK);
}

/* The heap cannot shrink, so these are the same pages, and a cached key is still good. */
static void free_and_reuse(struct scene *scene)
{
	free_last_block(scene);
	scene->alias = scene->new_memory;
	scene->new_memory = NULL;
}

static void reallocate_elsewhere(struct scene *scene)
{
	uintptr_t before = (uintptr_t)scene->block;

	/* If the next address is free, this takes it. */
	(void)mmap(pointer_from(align_up(before + LARGE_BLOCK, sysconf(_SC_PAGESIZE))), 1,
		   PROT_NONE, PRIVATE | MAP_FIXED_NOREPLACE, -1, 0);
	scene->block = realloc(scene->block, 2 * (size_t)LARGE_BLOCK);
	assert_int_not_equal((uintptr_t)scene->block, before);
	scene->alias = scene->region + ((uintptr_t)scene->block - before);
	map_anew(scene);
}

static void reallocate_smaller(struct scene *scene)
{
	scene->block = realloc(scene->block, MARGIN / 2);
	map_anew(scene);
}

static void reallocate_smaller_in_heap(struct scene *scene)
{
	scene->neighbour = realloc(scene->block, MARGIN / 4);
	allocate_again(scene, HEAP_BLOCK);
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
