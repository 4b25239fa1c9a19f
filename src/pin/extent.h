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
	bool is_private;           /* known to be; false says nothing */
	bool is_ours;              /* we mapped its pages, which go with their last extent */
	bool is_detached;          /* the program no longer sees these pages */
};

/* Makes sure that so many extent_new() will succeed. */
bool extents_reserve(size_t count);

/* A copy of `model` for that range, in the tree. */
struct extent *extent_new(const struct extent *model, struct address_range range);
void extent_free(struct extent *extent);
void extent_set_range(struct extent *extent, struct address_range range);

/* Those that overlap the range, by rising start, in a list that lasts until the next call. */
struct extent *extents_find(struct address_range range);

/* The one with the lowest start among those, or NULL. */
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

/* pin.c: sets pin->bytes anew after its extents have changed. It may take one more extent. */
void pin_refresh(struct pin *pin);
