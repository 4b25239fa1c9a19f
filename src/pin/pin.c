/* Opening and closing pins, and reading and writing through indirect addresses. */
#include "pin/pin.h"

#include <errno.h>
#include <sys/mman.h>

#include "pin/extent.h"
#include "pin/pages.h"
#include "util/copy.h"

unsigned pins_indirect;
atomic_uint pins_backed_up;
_Atomic uint64_t pins_opened;
_Atomic size_t pins_shortest = SIZE_MAX;

/* Indirect addresses are never used twice. */
static uintptr_t next_window = UINT64_C(1) << 63;

int pin_open(struct pin *pin, struct address_range range, bool is_written)
{
	if (!extents_reserve(1))
		return -ENOMEM;
	*pin = (struct pin){ .bytes = pointer_from(range.start),
			     .on_moved = pin->on_moved,
			     .length = range.end - range.start,
			     .serial = pins_opened++,
			     .is_written = is_written };
	pin->extents = extent_new(
		&(struct extent){ .pin = pin, .protection = PROT_READ | PROT_WRITE }, range);
	if (pin->length < pins_shortest)
		pins_shortest = pin->length;
	return 0;
}

int pin_open_on_copy(struct pin *pin, struct address_range range, bool is_written)
{
	struct address_range pages = pages_of(range);
	uintptr_t copy = extents_reserve(1)
				 ? (uintptr_t)pages_allocate(pages.end - pages.start, pages.start)
				 : 0;
	uintptr_t shift = copy - pages.start;

	if (!copy)
		return -ENOMEM;
	for (uintptr_t page = pages.start; page < pages.end; page += page_size())
		if (!page_is_shared(page) || !page_share(page, page + shift))
			page_copy(page, page + shift);
	pin_open(pin, (struct address_range){ range.start + shift, range.end + shift }, is_written);
	pin->extents->is_ours = true;
	return 0;
}

void pin_open_on_demand(struct pin *pin, struct address_range range)
{
	*pin = (struct pin){ .bytes = pointer_from(PIN_ON_DEMAND + range.start),
			     .length = range.end - range.start };
	pins_indirect++;
}

/* Unmaps the pages of the range that no extent uses. */
static void free_unused(struct address_range pages)
{
	for (const struct extent *user = extents_find(pages); user; user = user->next_found) {
		struct address_range used = pages_of(extent_range(user));

		pages_free((struct address_range){ pages.start, used.start });
		pages.start = MAX_OF(pages.start, used.end);
	}
	pages_free(pages);
}

void pin_close(struct pin *pin)
{
	while (pin->extents) {
		struct extent *extent = pin->extents;
		struct address_range pages = pages_of(extent_range(extent));
		bool is_ours = extent->is_ours;

		pin->extents = extent->next;
		extent_free(extent);
		if (is_ours)
			free_unused(pages);
	}
	if (pin->window)
		extent_free(pin->window);
	if (pin->backup) {
		uintptr_t backup = (uintptr_t)pin->backup;

		pages_free(pages_of((struct address_range){ backup, backup + pin->length }));
		pins_backed_up--;
	}
	pins_indirect -= address_is_indirect(pin->bytes);
	if (extents_are_empty()) {
		pins_shortest = SIZE_MAX;
		pages_close_file();
	}
}

void pins_forget_all(void)
{
	extents_forget_all();
	pages_close_file();
	pins_indirect = 0;
	pins_backed_up = 0;
	pins_shortest = SIZE_MAX;
}

static bool is_directly_accessible(const struct pin *pin)
{
	int rights = PROT_READ | (pin->is_written ? PROT_WRITE : 0);

	for (const struct extent *extent = pin->extents; extent; extent = extent->next)
		if (extent->start != pin->extents->start + extent->offset ||
		    extent_is_protected(extent, rights))
			return false;
	return true;
}

static uintptr_t window_of(struct pin *pin)
{
	if (!pin->window) {
		/* Keep the real offset in a page, so that alignment checks give the same result. */
		uintptr_t start = next_window + pin->extents->start % page_size();

		pin->window = extent_new(&(struct extent){ .pin = pin },
					 (struct address_range){ start, start + pin->length });
		next_window = page_ceiling(start + pin->length);
	}
	return pin->window->start;
}

void pin_refresh(struct pin *pin)
{
	uint8_t *before = pin->bytes;

	pin->bytes =
		pointer_from(is_directly_accessible(pin) ? pin->extents->start : window_of(pin));
	pins_indirect += address_is_indirect(pin->bytes) - address_is_indirect(before);
	if (pin->bytes != before && pin->on_moved)
		pin->on_moved(pin, (intptr_t)((uintptr_t)pin->bytes - (uintptr_t)before));
}

static uint64_t end_offset(const struct extent *extent)
{
	return extent->offset + (extent->end - extent->start);
}

bool pin_is_detached(const struct pin *pin, uint64_t offset, uint64_t length)
{
	for (const struct extent *extent = pin->extents; extent; extent = extent->next)
		if (extent->is_detached && extent->offset < offset + length &&
		    offset < end_offset(extent))
			return true;
	return false;
}

/* A place in a pin. */
struct cursor {
	const struct extent *extent;
	uint64_t offset;
};

static struct cursor cursor_at(const void *indirect)
{
	uintptr_t address = (uintptr_t)indirect;
	const struct extent *window = extents_first((struct address_range){ address, address + 1 });

	return (struct cursor){ window->pin->extents, address - window->start };
}

/*
 * Advances the cursor by up to `length` bytes within one extent, and returns their real addresses.
 * cursor->extent is then that extent.
 */
static struct address_range next_stretch(struct cursor *cursor, size_t length)
{
	uintptr_t start;

	while (cursor->offset >= end_offset(cursor->extent))
		cursor->extent = cursor->extent->next;
	start = cursor->extent->start + (cursor->offset - cursor->extent->offset);
	length = MIN_OF(length, cursor->extent->end - start);
	cursor->offset += length;
	return (struct address_range){ start, start + length };
}

void pin_read(void *to, const void *address, size_t length)
{
	struct cursor cursor;

	if (!address_is_indirect(address) || !length) {
		memcpy(to, address, length);
		return;
	}
	if (address_is_on_demand(address)) {
		pages_try_read(to, address_in_program(address), length);
		return;
	}
	cursor = cursor_at(address);
	for (size_t done = 0, size; done < length; done += size) {
		struct address_range from = next_stretch(&cursor, length - done);

		size = from.end - from.start;
		if (extent_is_protected(cursor.extent, PROT_READ))
			pages_force_read((uint8_t *)to + done, from.start, size,
					 cursor.extent->protection);
		else
			memcpy((uint8_t *)to + done, pointer_from(from.start), size);
	}
}

void pin_write(void *address, const void *from, size_t length)
{
	struct cursor cursor;

	if (!address_is_indirect(address) || !length) {
		copy_in_order(address, from, length);
		return;
	}
	if (address_is_on_demand(address)) {
		pages_try_write(address_in_program(address), from, length);
		return;
	}
	cursor = cursor_at(address);
	for (size_t done = 0, size; done < length; done += size) {
		struct address_range to = next_stretch(&cursor, length - done);

		size = to.end - to.start;
		if (extent_is_protected(cursor.extent, PROT_WRITE))
			pages_force_write(to.start, (const uint8_t *)from + done, size,
					  cursor.extent->protection);
		else
			copy_in_order(pointer_from(to.start), (const uint8_t *)from + done, size);
	}
}

void *pin_find_word(void *address)
{
	struct address_range word;
	struct cursor cursor;

	if (!address_is_indirect(address))
		return address;
	if (address_is_on_demand(address))
		return pointer_from(address_in_program(address));
	cursor = cursor_at(address);
	word = next_stretch(&cursor, sizeof(uint64_t));
	return extent_is_protected(cursor.extent, PROT_WRITE) ? NULL : pointer_from(word.start);
}
