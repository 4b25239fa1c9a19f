/* The system calls with which pages are moved, shared and reached. None changes errno. */
#pragma once

#include "pin/pin.h"

uintptr_t page_size(void);

static inline uintptr_t page_floor(uintptr_t address)
{
	return address & -page_size();
}

static inline uintptr_t page_ceiling(uintptr_t address)
{
	return page_floor(address + page_size() - 1);
}

static inline struct address_range pages_of(struct address_range range)
{
	return (struct address_range){ page_floor(range.start), page_ceiling(range.end) };
}

/*
 * Allocates zeroed pages far from the program's own, so as not to change the addresses that its
 * mmap() calls get. A large allocation has the same offset in a huge page as `like`. NULL on
 * failure.
 */
void *pages_allocate(size_t size, uintptr_t like);
void pages_free(struct address_range pages);

/* The next three functions put pages at `to`, replacing pages from pages_allocate(). */

/* Moves the pages. Private ones leave zeroes behind, or are copied if Linux cannot move them. */
void pages_move(struct address_range pages, uintptr_t to);
/* Maps a shared page a second time. False if the page is private. */
bool page_share(uintptr_t page, uintptr_t to);
/* Copies the page. One that cannot be read is copied as zeroes. */
void page_copy(uintptr_t page, uintptr_t to);

bool page_is_shared(uintptr_t page);
bool page_is_resident(uintptr_t page);
bool pages_are_locked(struct address_range pages);

/*
 * Whether the byte is readable, or writable if `is_written`. On success its page is now resident,
 * and dirty if `is_written`.
 */
bool page_touch(uintptr_t address, bool is_written);

/* Makes the pages readable, and writable too if the mapping allows it. */
void pages_unprotect(struct address_range pages);

/* Copies from or to private pages whose `protection` forbids it. */
void pages_force_read(void *to, uintptr_t address, size_t length, int protection);
void pages_force_write(uintptr_t address, const void *from, size_t length, int protection);

/* Closes /proc/self/mem, which pages_force_*() and page_copy() open on first use. */
void pages_close_file(void);

/*
 * These copy from or to memory that another thread may unmap meanwhile, and then stop short. A
 * write stores its last byte last.
 */
void pages_try_read(void *to, uintptr_t address, size_t length);
void pages_try_write(uintptr_t address, const void *from, size_t length);
