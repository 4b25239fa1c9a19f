#include "kernel/memory/address_space.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "check/check.h"
#include "check/unmapped.h"
#include "engine/engine.h"
#include "kernel/process.h"
#include "pin/changes.h"
#include "pin/pages.h"
#include "util/bits.h"
#include "util/clock.h"
#include "util/maps.h"
#include "util/system_call.h"

#ifndef MADV_DONTNEED_LOCKED
#define MADV_DONTNEED_LOCKED 24
#endif
#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#endif
#ifndef MAP_FIXED_NOREPLACE
#define MAP_FIXED_NOREPLACE 0x100000
#endif

/*
 * An allocator may unmap while it holds its own lock, and the holder of the engine's lock may be
 * waiting for that one. After this long, assume such a deadlock, and let the call proceed without
 * saving the registered pages.
 */
#define LOCK_WAIT_LIMIT_NS (10 * NS_PER_S)

bool address_space_lock(void)
{
	return process_owns_files() && engine_lock_within(LOCK_WAIT_LIMIT_NS);
}

/* The pages that a call covers. Empty if nothing is pinned, or if Linux would refuse the range. */
static struct address_range pages_at(const void *address, size_t length)
{
	uintptr_t start = (uintptr_t)address;

	if (!pins_exist() || start % page_size() || start > INTPTR_MAX / 2 ||
	    length > INTPTR_MAX / 2)
		return (struct address_range){ 0 };
	return (struct address_range){ start, page_ceiling(start + length) };
}

static bool lock_if_pinned(struct address_range pages)
{
	if (likely(!pins_overlap(pages)) || !address_space_lock())
		return false;
	engine_revoke(pages);
	return true;
}

static void keep(struct address_range pages, enum pin_loss loss)
{
	if (!lock_if_pinned(pages))
		return;
	if (check_is_on)
		check_unmapping(pages);
	pins_keep(pages, loss, 0);
	engine_unlock();
}

void before_munmap(const void *address, size_t length)
{
	keep(pages_at(address, length), PIN_UNMAPPED);
}

void before_mmap(const void *address, size_t length, int protection, int flags, int fd,
		 off_t offset)
{
	struct address_range pages;
	long trial;

	if (likely((flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) != MAP_FIXED))
		return;
	pages = pages_at(address, length);
	if (!pins_overlap(pages))
		return;
	/* A failed mmap() keeps the old mapping, so first try the call at another address. */
	trial = system_call(SYS_mmap, 0, (long)length, protection,
			    flags & ~(MAP_FIXED | MAP_POPULATE | MAP_LOCKED), fd, offset);
	if (!system_call_failed(trial))
		system_call(SYS_munmap, trial, (long)length);
	/* ENOMEM from the trial proves nothing: the real call needs no extra address space. */
	if (!system_call_failed(trial) || (trial == -ENOMEM && !(flags & MAP_HUGETLB)))
		keep(pages, PIN_UNMAPPED);
}

void before_madvise(const void *address, size_t length, int advice)
{
	struct address_range pages;

	if (advice != MADV_DONTNEED && advice != MADV_DONTNEED_LOCKED && advice != MADV_REMOVE &&
	    advice != MADV_GUARD_INSTALL)
		return;
	pages = pages_at(address, length);
	/* With no length, madvise() only says whether it knows the advice. */
	if (!pins_overlap(pages) || system_call(SYS_madvise, 0, 0, advice) ||
	    (advice != MADV_DONTNEED_LOCKED && pages_are_locked(pages)))
		return;
	if (advice != MADV_REMOVE)
		keep(pages, PIN_DISCARDED);
	else if (page_is_shared(pages.start))
		keep(pages, PIN_REMOVED);
}

void after_madvise(const void *address, size_t length, int advice)
{
	struct address_range pages = pages_at(address, length);

	if (advice != MADV_FREE || !pins_overlap(pages) || !address_space_lock())
		return;
	pins_cancel_reclaim(pages);
	engine_unlock();
}

void before_brk(const void *end)
{
	if (end && pins_exist())
		keep((struct address_range){ page_ceiling((uintptr_t)end),
					     page_ceiling(system_call(SYS_brk, 0)) },
		     PIN_UNMAPPED);
}

void before_shmat(int id, const void *address, int flags)
{
	struct shmid_ds segment = { 0 };

	if ((flags & SHM_REMAP) && !system_call(SYS_shmctl, id, IPC_STAT, (long)&segment))
		before_munmap(flags & SHM_RND ? pointer_from(page_floor((uintptr_t)address))
					      : address,
			      segment.shm_segsz);
}

/* The System V segment attached at `start`. Empty if /proc does not show it. */
static struct address_range find_segment(uintptr_t start)
{
	struct address_range segment = { start, start };
	int saved_errno = errno;
	FILE *maps = maps_open();
	struct maps_entry entry;
	uint64_t inode = 0;

	while (maps && maps_next(maps, &entry))
		if (entry.is_shared &&
		    (entry.start == start || (segment.end > start && entry.inode == inode &&
					      entry.offset == entry.start - start))) {
			inode = entry.inode;
			segment.end = entry.end;
		}
	if (maps)
		fclose(maps);
	errno = saved_errno;
	return segment;
}

void before_shmdt(const void *address)
{
	struct address_range above = pages_at(address, INTPTR_MAX / 2);
	struct address_range segment;

	if (!pins_overlap(above))
		return;
	segment = find_segment(above.start);
	if (segment.end > segment.start) {
		keep(segment, PIN_UNMAPPED);
	} else if (lock_if_pinned(above)) {
		/*
		 * The segment's size is unknown, so give all pinned shared pages above the address
		 * a second mapping. That is harmless for those outside the segment.
		 */
		pins_keep_shared(above);
		engine_unlock();
	}
}

struct space_change before_mremap(const void *address, size_t length, size_t new_length, int flags,
				  const void *new_address)
{
	struct space_change change = { .pages = pages_at(address, MIN_OF(length, new_length)) };
	struct address_range all = pages_at(address, length);
	struct address_range replaced = flags & MREMAP_FIXED ? pages_at(new_address, new_length)
							     : (struct address_range){ 0 };

	if (!all.end || !new_length || ((flags & MREMAP_FIXED) && !(flags & MREMAP_MAYMOVE)) ||
	    ((flags & MREMAP_FIXED) &&
	     (!replaced.end || (replaced.start < all.end && all.start < replaced.end))))
		return change;
	keep(replaced, PIN_UNMAPPED);
	keep((struct address_range){ change.pages.end, all.end }, PIN_UNMAPPED);
	change.is_locked = (flags & MREMAP_MAYMOVE) && lock_if_pinned(change.pages);
	return change;
}

void after_mremap(struct space_change change, const void *result)
{
	if (!change.is_locked)
		return;
	if (result != MAP_FAILED && (uintptr_t)result != change.pages.start)
		pins_follow(change.pages, (intptr_t)((uintptr_t)result - change.pages.start));
	engine_unlock();
}

static bool takes_rights_away(int protection)
{
	return (protection & (PROT_READ | PROT_WRITE)) != (PROT_READ | PROT_WRITE);
}

struct space_change before_mprotect(const void *address, size_t length, int protection)
{
	struct space_change change = { .pages = pages_at(address, length) };

	change.is_locked = lock_if_pinned(change.pages);
	if (change.is_locked && takes_rights_away(protection))
		pins_keep_shared(change.pages);
	return change;
}

void after_mprotect(struct space_change change, int protection, int result)
{
	if (!change.is_locked)
		return;
	/* At an unmapped page mprotect() fails with ENOMEM, but keeps the changes made so far. */
	if (!result || (errno == ENOMEM && takes_rights_away(protection)))
		pins_protect(change.pages, protection & (PROT_READ | PROT_WRITE | PROT_EXEC));
	engine_unlock();
}
