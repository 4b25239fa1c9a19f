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
 * Zeroed pages far from the program's own, so that the addresses which it gets stay as they would
 * have been. They lie as `like` does within a huge page. NULL if there is no room.
 */
void *pages_allocate(size_t size, uintptr_t like);
void pages_free(struct address_range pages);

/* Each of these three puts pages at `to`, in place of some from pages_allocate(). */

/* The same pages. Private ones leave zeroes behind, or are copied where Linux cannot move them. */
void pages_move(struct address_range pages, uintptr_t to);
/* A second mapping of one page. False if the page is private. */
bool page_share(uintptr_t page, uintptr_t to);
/* A page that cannot be read counts as zeroes. */
void page_copy(uintptr_t page, uintptr_t to);

bool page_is_shared(uintptr_t page);
bool page_is_resident(uintptr_t page);
bool pages_are_locked(struct address_range pages);

/* Whether the byte can be read, or written. If so, its page is now resident, or dirty. */
bool page_touch(uintptr_t address, bool is_written);

/* Gives as many rights as the mapping allows. */
void pages_unprotect(struct address_range pages);

/* Copies from or to private pages whose `protection` forbids it. */
void pages_force_read(void *to, uintptr_t address, size_t length, int protection);
void pages_force_write(uintptr_t address, const void *from, size_t length, int protection);

/* Closes the descriptor that those two and page_copy() open when first they need it. */
void pages_close_file(void);
