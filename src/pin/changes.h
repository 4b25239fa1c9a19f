/*
 * What pins do about changes to the address space. Ranges are whole pages, but for pins_back_up().
 * The caller has the engine's lock, and has seen to it that no peer still uses the addresses.
 */
#pragma once

#include "pin/pin.h"

enum pin_loss {
	PIN_UNMAPPED,
	PIN_DISCARDED, /* as by MADV_DONTNEED, which takes only private pages away */
	PIN_REMOVED,   /* as by MADV_REMOVE, which takes shared pages from every mapping */
};

/* Before the range loses its pages. Those below `needed_until` are copied, and stay readable. */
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
 * For memory that may go at any later time, with no warning. The first copies its pinned bytes.
 * The second is for when it has gone, and makes that copy the pins' memory. It leaves alone
 * pins from `serial_limit` on, which another thread may have opened on new pages since.
 */
void pins_back_up(struct address_range range);
void pins_use_backup(struct address_range range, uint64_t serial_limit);

/* Round a call that discards pages without saying which, to use the backups of those. */
void pins_make_resident(void);
void pins_use_backup_where_discarded(void);
