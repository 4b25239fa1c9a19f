#include "pin/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "util/copy.h"
#include "util/memcheck.h"
#include "util/private_fd.h"
#include "util/system_call.h"

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

#define HUGE_PAGE_SIZE (UINT64_C(2) << 20)
/* pages_allocate() asks for addresses between one and two AREA_SIZEs below this library. */
#define AREA_SIZE (UINT64_C(256) << 30)

enum {
	READ_WRITE = PROT_READ | PROT_WRITE,
	FRESH = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
};

static int memory_file = -1;

uintptr_t page_size(void)
{
	static _Atomic uintptr_t size;

	if (unlikely(!size))
		size = getauxval(AT_PAGESZ);
	return size;
}

static long size_of(struct address_range range)
{
	return (long)(range.end - range.start);
}

void *pages_allocate(size_t size, uintptr_t like)
{
	static uint64_t used;
	uintptr_t area = ((uintptr_t)&used & -HUGE_PAGE_SIZE) - 2 * AREA_SIZE;
	long result;

	/* With the same offset in a huge page, mremap() moves whole page tables and splits none. */
	if (size >= HUGE_PAGE_SIZE)
		used += (page_floor(like) - used) % HUGE_PAGE_SIZE;
	result = system_call(SYS_mmap, (long)(area + used % AREA_SIZE), (long)size, READ_WRITE,
			     FRESH, -1, 0);
	used += page_ceiling(size);
	return system_call_failed(result) ? NULL : pointer_from(result);
}

void pages_free(struct address_range pages)
{
	if (pages.start < pages.end)
		system_call(SYS_munmap, (long)pages.start, size_of(pages));
}

static long remap(uintptr_t from, long from_size, long size, int flags, uintptr_t to)
{
	long result = system_call(SYS_mremap, (long)from, from_size, size,
				  MREMAP_MAYMOVE | MREMAP_FIXED | flags, (long)to);

	if (!system_call_failed(result))
		return 0;
	/* Linux may have unmapped the destination before failing, so map it again. */
	system_call(SYS_mmap, (long)to, size, READ_WRITE, FRESH | MAP_FIXED, -1, 0);
	return result;
}

bool page_is_shared(uintptr_t page)
{
	long second = system_call(SYS_mremap, (long)page, 0, (long)page_size(), MREMAP_MAYMOVE);

	if (system_call_failed(second))
		return false;
	system_call(SYS_munmap, second, (long)page_size());
	return true;
}

bool page_share(uintptr_t page, uintptr_t to)
{
	return !remap(page, 0, (long)page_size(), 0, to);
}

/* Reads or writes through /proc/self/mem, which ignores a private mapping's protection. */
static bool use_memory_file(long call, uintptr_t address, const void *bytes, size_t length)
{
	if (memory_file < 0)
		memory_file = private_fd_adopt((int)system_call(
			SYS_openat, AT_FDCWD, (long)"/proc/thread-self/mem", O_RDWR | O_CLOEXEC));
	return memory_file >= 0 && system_call(call, memory_file, (long)bytes, (long)length,
					       (long)address) == (long)length;
}

void pages_close_file(void)
{
	private_fd_close(memory_file);
	memory_file = -1;
}

void page_copy(uintptr_t page, uintptr_t to)
{
	memcheck_disable_errors();
	if (page_touch(page, false))
		copy_in_order(pointer_from(to), pointer_from(page), page_size());
	else
		use_memory_file(SYS_pread64, page, pointer_from(to), page_size());
	memcheck_enable_errors();
}

void pages_move(struct address_range pages, uintptr_t to)
{
	long size = size_of(pages);
	long err = remap(pages.start, size, size, MREMAP_DONTUNMAP, to);
	uintptr_t half = page_floor(size / 2);

	if (!err)
		return;
	/* mremap() gives EFAULT for a range that spans several mappings, so try each half. */
	if (err == -EFAULT && half) {
		pages_move((struct address_range){ pages.start, pages.start + half }, to);
		pages_move((struct address_range){ pages.start + half, pages.end }, to + half);
		return;
	}
	for (uintptr_t page = pages.start; page < pages.end; page += page_size(), to += page_size())
		if (!page_is_shared(page) || !page_share(page, to))
			page_copy(page, to);
}

bool page_is_resident(uintptr_t page)
{
	uint8_t state = 0;

	return !system_call(SYS_mincore, (long)page, 1, (long)&state) && (state & 1);
}

bool pages_are_locked(struct address_range pages)
{
	return system_call(SYS_msync, (long)pages.start, size_of(pages), MS_INVALIDATE) == -EBUSY;
}

/* On every kernel and in every sandbox, a futex call can touch a word without changing it. */
bool page_touch(uintptr_t address, bool is_written)
{
	long word = (long)(address & ~(sizeof(uint32_t) - 1));
	uint32_t unwatched = 0;
	long result;

	memcheck_disable_errors();
	if (is_written)
		result = system_call(SYS_futex, (long)&unwatched, FUTEX_WAKE_OP_PRIVATE, 0, 0, word,
				     FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_LT, 0));
	else
		result = system_call(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0,
				     (long)&unwatched, 0);
	memcheck_enable_errors();
	return result != -EFAULT;
}

static bool protect(struct address_range pages, int protection)
{
	return !system_call(SYS_mprotect, (long)pages.start, size_of(pages), protection);
}

void pages_unprotect(struct address_range pages)
{
	if (!protect(pages, READ_WRITE))
		protect(pages, PROT_READ);
}

/*
 * The fallback if /proc/self/mem cannot be opened, as after dropping privileges or without /proc.
 */
static void copy_unprotected(void *to, const void *from, struct address_range range, int protection)
{
	if (protect(pages_of(range), protection | READ_WRITE))
		copy_in_order(to, from, range.end - range.start);
	protect(pages_of(range), protection);
}

void pages_force_read(void *to, uintptr_t address, size_t length, int protection)
{
	if (!use_memory_file(SYS_pread64, address, to, length))
		copy_unprotected(to, pointer_from(address),
				 (struct address_range){ address, address + length }, protection);
}

void pages_force_write(uintptr_t address, const void *from, size_t length, int protection)
{
	if (!use_memory_file(SYS_pwrite64, address, from, length))
		copy_unprotected(pointer_from(address), from,
				 (struct address_range){ address, address + length }, protection);
}

static bool can_touch(uintptr_t address, size_t length, bool is_written)
{
	for (uintptr_t page = page_floor(address); page < address + length; page += page_size())
		if (!page_touch(page, is_written))
			return false;
	return true;
}

void pages_try_read(void *to, uintptr_t address, size_t length)
{
	if (!use_memory_file(SYS_pread64, address, to, length) && can_touch(address, length, false))
		memcpy(to, pointer_from(address), length);
}

void pages_try_write(uintptr_t address, const void *from, size_t length)
{
	size_t last = length - 1;

	if (!(use_memory_file(SYS_pwrite64, address, from, last) &&
	      use_memory_file(SYS_pwrite64, address + last, (const uint8_t *)from + last, 1)) &&
	    can_touch(address, length, true))
		copy_in_order(pointer_from(address), from, length);
}
