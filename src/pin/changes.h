/*
 * Keeps registered pages accessible when the program unmaps, remaps or protects them.
 * Ranges are whole pages, except in pins_back_up().
 * The caller holds the engine's lock, and has made sure that no peer still uses the addresses.
 */
#pragma once

#include "pin/pin.h"

enum pin_loss {
	PIN_UNMAPPED,
	PIN_DISCARDED, /* as by MADV_DONTNEED, which takes only private pages away */
	PIN_REMOVED,   /* as by MADV_REMOVE, which takes shared pages from every mapping */
};

/*
 * Moves the range's pinned pages to a safe address before the range loses them. Pages below
 * `needed_until` are copied instead, so that they stay readable where they are.
 */
void pins_keep(struct address_range range, enum pin_loss loss, uintptr_t needed_until);

/* Gives pinned pages that are shared a second mapping, which later changes do not touch. */
void pins_keep_shared(struct address_range range);

/* After mremap() has moved the range's pages by `shift`. */
void pins_follow(struct address_range range, intptr_t shift);

/* After mprotect(), which pins_keep_shared() must precede. */
void pins_protect(struct address_range range, int protection);

/* After MADV_FREE: keeps the kernel from reclaiming the pinned pages. */
void pins_cancel_reclaim(struct address_range range);

/*
 * For memory that glibc may unmap later without warning. pins_back_up() copies the range's pinned
 * bytes. Once the range has been unmapped, pins_use_backup() switches the pins to that copy. It
 * skips pins numbered `serial_limit` or higher, which another thread may have opened on new pages
 * since.
 */
void pins_back_up(struct address_range range);
void pins_use_backup(struct address_range range, uint64_t serial_limit);

/*
 * Call these before and after a call that discards pages without saying which, such as
 * malloc_trim(). Backed-up pages that are no longer resident afterwards switch to their backup.
 */
void pins_make_resident(void);
void pins_use_backup_where_discarded(void);
