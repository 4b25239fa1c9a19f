#include "pin/changes.h"

#include <sys/mman.h>

#include "pin/extent.h"
#include "pin/pages.h"
#include "util/copy.h"

enum {
	READ_WRITE = PROT_READ | PROT_WRITE,
	/* A range splits an extent in three at most, and its pin may then need a window extent. */
	NEW_EXTENTS_PER_CUT = 3,
};

static const struct address_range all_direct_addresses = { 0, INTPTR_MAX };

static struct address_range intersection(struct address_range one, struct address_range other)
{
	return (struct address_range){ MAX_OF(one.start, other.start), MIN_OF(one.end, other.end) };
}

static void split(struct extent *extent, uintptr_t address)
{
	if (address <= extent->start || address >= extent->end)
		return;
	extent->next = extent_new(extent, (struct address_range){ address, extent->end });
	extent->next->offset += address - extent->start;
	extent_set_range(extent, (struct address_range){ extent->start, address });
}

/*
 * Like extents_find(), but first splits extents at the range's ends, so that each result lies
 * wholly inside it. Returns NULL if memory runs out.
 */
static struct extent *isolate(struct address_range range)
{
	struct extent *found = extents_find(range);
	size_t count = 0;

	for (const struct extent *extent = found; extent; extent = extent->next_found)
		count++;
	if (!extents_reserve(count * NEW_EXTENTS_PER_CUT))
		return NULL;
	for (struct extent *extent = found; extent; extent = extent->next_found) {
		split(extent, range.end);
		split(extent, range.start);
	}
	return extents_find(range);
}

static void refresh_pins(const struct extent *found)
{
	for (; found; found = found->next_found)
		pin_refresh(found->pin);
}

static void move_extent(struct extent *extent, intptr_t shift)
{
	extent_set_range(extent,
			 (struct address_range){ extent->start + shift, extent->end + shift });
}

/* The first unbroken run of pinned pages in the range. Empty if there is none. */
static struct address_range first_pinned_run(struct address_range range)
{
	const struct extent *extent = extents_find(range);
	struct address_range run =
		extent ? pages_of(extent_range(extent)) : (struct address_range){ 0 };

	for (; extent && page_floor(extent->start) <= run.end; extent = extent->next_found)
		run.end = MAX_OF(run.end, page_ceiling(extent->end));
	return intersection(run, range);
}

/*
 * Allocates pages for `run` outside `changing`, the range that the program is about to change.
 * mmap() could otherwise pick a hole in that range. Returns 0 on failure.
 */
static uintptr_t allocate_outside(struct address_range run, struct address_range changing)
{
	size_t size = run.end - run.start;
	uintptr_t start = (uintptr_t)pages_allocate(size, run.start);
	uintptr_t another;

	if (!start || start >= changing.end || start + size <= changing.start)
		return start;
	another = allocate_outside(run, changing);
	pages_free((struct address_range){ start, start + size });
	return another;
}

/* Updates extents whose pages have been moved by `shift` into a mapping of verbsim's. */
static void take_over(struct extent *found, intptr_t shift, bool is_detached)
{
	for (struct extent *extent = found; extent; extent = extent->next_found) {
		move_extent(extent, shift);
		if (extent_is_protected(extent, READ_WRITE))
			pages_unprotect(pages_of(extent_range(extent)));
		extent->protection = READ_WRITE;
		extent->is_ours = true;
		extent->is_detached |= is_detached;
	}
	refresh_pins(found);
}

void pins_keep(struct address_range range, enum pin_loss loss, uintptr_t needed_until)
{
	struct address_range rest = range;

	for (struct address_range run; run = first_pinned_run(rest), run.start < run.end;
	     rest.start = run.end) {
		bool is_detached = loss != PIN_DISCARDED || !page_is_shared(run.start);
		struct extent *found = isolate(run);
		uintptr_t to = found ? allocate_outside(run, range) : 0;
		intptr_t shift = (intptr_t)(to - run.start);
		uintptr_t page = run.start;

		if (!to)
			continue;
		for (; page < run.end && (loss == PIN_REMOVED || page < needed_until);
		     page += page_size())
			page_copy(page, page + shift);
		if (page < run.end)
			pages_move((struct address_range){ page, run.end }, page + shift);
		take_over(found, shift, is_detached);
	}
}

static void share_run(struct address_range run)
{
	struct extent *found = isolate(run);
	uintptr_t to = found ? allocate_outside(run, run) : 0;

	if (!to)
		return;
	for (uintptr_t page = run.start; page < run.end; page += page_size())
		if (!page_share(page, to + (page - run.start)))
			page_copy(page, to + (page - run.start));
	take_over(found, (intptr_t)(to - run.start), false);
}

/* Only /proc tells where a mapping ends, so each page is probed. is_private caches the answer. */
void pins_keep_shared(struct address_range range)
{
	struct extent *extent;

	while ((extent = extents_find(range))) {
		struct address_range pages;
		bool is_shared;

		while (extent && (extent->is_private || extent->is_ours))
			extent = extent->next_found;
		if (!extent)
			return;
		pages = intersection(pages_of(extent_range(extent)), range);
		is_shared = page_is_shared(pages.start);
		range.start = pages.start + page_size();
		while (range.start < pages.end && page_is_shared(range.start) == is_shared)
			range.start += page_size();
		pages.end = range.start;
		if (is_shared)
			share_run(pages);
		else
			for (extent = isolate(pages); extent; extent = extent->next_found)
				extent->is_private = true;
	}
}

void pins_follow(struct address_range range, intptr_t shift)
{
	struct extent *found = isolate(range);

	for (struct extent *extent = found; extent; extent = extent->next_found)
		move_extent(extent, shift);
	refresh_pins(found);
}

void pins_protect(struct address_range range, int protection)
{
	struct extent *found = isolate(range);

	for (struct extent *extent = found; extent; extent = extent->next_found)
		extent->protection = (uint8_t)protection;
	refresh_pins(found);
}

static void touch(struct address_range range, bool is_written)
{
	for (uintptr_t page = page_floor(range.start); page < range.end; page += page_size())
		page_touch(page, is_written);
}

void pins_cancel_reclaim(struct address_range range)
{
	for (const struct extent *extent = extents_find(range); extent; extent = extent->next_found)
		touch(intersection(extent_range(extent), range), true);
}

/*
 * The address of the extent's first byte in its pin's backup, which is allocated on first use. NULL
 * without memory.
 */
static uint8_t *backup_of(const struct extent *extent)
{
	struct pin *pin = extent->pin;

	if (!pin->backup) {
		uintptr_t in_page = pin->extents->start % page_size();
		uint8_t *pages = pages_allocate(in_page + pin->length, 0);

		if (!pages)
			return NULL;
		pin->backup = pages + in_page;
		pins_backed_up++;
	}
	return pin->backup + extent->offset;
}

void pins_back_up(struct address_range range)
{
	for (const struct extent *extent = extents_find(range); extent;
	     extent = extent->next_found) {
		struct address_range bytes = intersection(extent_range(extent), range);
		uint8_t *backup = backup_of(extent);

		if (backup)
			pin_read(backup + (bytes.start - extent->start),
				 extent->pin->bytes + extent->offset +
					 (bytes.start - extent->start),
				 bytes.end - bytes.start);
	}
}

void pins_use_backup(struct address_range range, uint64_t serial_limit)
{
	struct extent *found = isolate(range);

	for (struct extent *extent = found; extent; extent = extent->next_found) {
		const uint8_t *backup =
			extent->pin->serial < serial_limit ? backup_of(extent) : NULL;

		if (!backup)
			continue;
		move_extent(extent, (intptr_t)((uintptr_t)backup - extent->start));
		extent->protection = READ_WRITE;
		extent->is_detached = true;
	}
	refresh_pins(found);
}

/* The pages of the first extent, from `address` on, that has a backup but is not yet using it. */
static struct address_range next_backed_up(uintptr_t address)
{
	const struct address_range rest = { address, all_direct_addresses.end };

	for (const struct extent *extent = extents_find(rest); extent; extent = extent->next_found)
		if (extent->pin->backup && !extent->is_detached && !extent->is_ours)
			return intersection(pages_of(extent_range(extent)), rest);
	return (struct address_range){ 0 };
}

void pins_make_resident(void)
{
	for (struct address_range pages = next_backed_up(0); pages.end;
	     pages = next_backed_up(pages.end))
		touch(pages, false);
}

void pins_use_backup_where_discarded(void)
{
	for (struct address_range pages = next_backed_up(0); pages.end;
	     pages = next_backed_up(pages.end)) {
		uintptr_t gone_since = pages.start;

		for (uintptr_t page = pages.start; page <= pages.end; page += page_size()) {
			if (page < pages.end && !page_is_resident(page))
				continue;
			pins_use_backup((struct address_range){ gone_since, page }, pins_opened);
			gone_since = page + page_size();
		}
	}
}
