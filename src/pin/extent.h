/*
 * The extents of all pins, indexed by their present address in an interval tree: a treap in which
 * each node knows the highest end below it. Writers hold the engine's lock. A reader without it
 * retries if the tree changed meanwhile, which is safe because extents are never unmapped.
 */
#pragma once

#include "pin/pin.h"

struct extent {
	_Atomic uintptr_t start;
	_Atomic uintptr_t end;
	_Atomic uintptr_t highest_end;
	struct extent *_Atomic children[2];

	struct pin *pin;
	uint64_t offset;           /* in the pin */
	struct extent *next;       /* in the pin, or among the free ones */
	struct extent *next_found; /* see extents_find() */
	uint8_t protection;        /* PROT_*, as the program last set it */
	bool is_private;           /* known to be a private mapping; false means unknown */
	/* Verbsim mapped the pages, and unmaps them with their last extent. */
	bool is_ours;
	bool is_detached; /* the program no longer sees these pages */
};

/* Makes sure that the next `count` calls of extent_new() succeed. False without memory. */
bool extents_reserve(size_t count);

/* Inserts a copy of `model` that covers `range` into the tree. */
struct extent *extent_new(const struct extent *model, struct address_range range);
void extent_free(struct extent *extent);
void extent_set_range(struct extent *extent, struct address_range range);

/*
 * The extents that overlap the range, by rising start. They are linked through next_found, so the
 * list is valid until the next call.
 */
struct extent *extents_find(struct address_range range);

/* The overlapping extent with the lowest start, or NULL. */
struct extent *extents_first(struct address_range range);

bool extents_are_empty(void);
void extents_forget_all(void);

static inline struct address_range extent_range(const struct extent *extent)
{
	return (struct address_range){ extent->start, extent->end };
}

static inline bool extent_is_protected(const struct extent *extent, int rights)
{
	return (extent->protection & rights) != rights;
}

/* In pin.c. Recomputes pin->bytes after its extents have changed. May use one reserved extent. */
void pin_refresh(struct pin *pin);
