#include "pin/extent.h"

#include <sched.h>

#include "pin/pages.h"
#include "util/bits.h"

enum {
	LOWER,
	HIGHER,
	EXTENTS_PER_BLOCK = 680,
	/* Far deeper than a treap gets. A reader goes deeper only in a tree that is changing. */
	DEPTH_LIMIT = 256,
};

static struct extent *_Atomic root;
static atomic_uint version; /* odd during a change */
static struct extent *free_extents;
static size_t free_count;

#define PEEK(field) atomic_load_explicit(&(field), memory_order_relaxed)

static void give_back(struct extent *extent)
{
	extent->next = free_extents;
	free_extents = extent;
	free_count++;
}

bool extents_reserve(size_t count)
{
	while (free_count < count) {
		struct extent *block = pages_allocate(EXTENTS_PER_BLOCK * sizeof(*block), 0);

		if (!block)
			return false;
		for (size_t i = EXTENTS_PER_BLOCK; i > 0; i--)
			give_back(&block[i - 1]);
	}
	return true;
}

static uint64_t priority_of(const struct extent *extent)
{
	uint64_t mixed = (uintptr_t)extent * UINT64_C(0x9e3779b97f4a7c15);

	return (mixed ^ mixed >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
}

static int side_for(const struct extent *extent, const struct extent *node)
{
	return extent->start != node->start ? extent->start > node->start : extent > node;
}

static struct extent *update(struct extent *node)
{
	uintptr_t highest = node->end;

	for (int side = LOWER; side <= HIGHER; side++)
		if (node->children[side])
			highest = MAX_OF(highest, PEEK(node->children[side]->highest_end));
	atomic_store_explicit(&node->highest_end, highest, memory_order_release);
	return node;
}

static void set_child(struct extent *node, int side, struct extent *child)
{
	atomic_store_explicit(&node->children[side], child, memory_order_release);
}

/* Each of these three returns the new top of the subtree. */
static struct extent *insert(struct extent *node, struct extent *extent)
{
	struct extent *child;
	int side;

	if (!node)
		return update(extent);
	side = side_for(extent, node);
	child = insert(node->children[side], extent);
	if (priority_of(child) <= priority_of(node)) {
		set_child(node, side, child);
		return update(node);
	}
	set_child(node, side, child->children[!side]);
	set_child(child, !side, update(node));
	return update(child);
}

static struct extent *join(struct extent *lower, struct extent *higher)
{
	if (!lower || !higher)
		return lower ? lower : higher;
	if (priority_of(lower) > priority_of(higher)) {
		set_child(lower, HIGHER, join(lower->children[HIGHER], higher));
		return update(lower);
	}
	set_child(higher, LOWER, join(lower, higher->children[LOWER]));
	return update(higher);
}

static struct extent *erase(struct extent *node, const struct extent *extent)
{
	int side = side_for(extent, node);

	if (node == extent)
		return join(node->children[LOWER], node->children[HIGHER]);
	set_child(node, side, erase(node->children[side], extent));
	return update(node);
}

static void enter(struct extent *extent, struct address_range range)
{
	extent->start = range.start;
	extent->end = range.end;
	set_child(extent, LOWER, NULL);
	set_child(extent, HIGHER, NULL);
	root = insert(root, extent);
}

struct extent *extent_new(const struct extent *model, struct address_range range)
{
	struct extent *extent = free_extents;

	free_extents = extent->next;
	free_count--;
	extent->pin = model->pin;
	extent->offset = model->offset;
	extent->next = model->next;
	extent->protection = model->protection;
	extent->is_private = model->is_private;
	extent->is_ours = model->is_ours;
	extent->is_detached = model->is_detached;
	version++;
	enter(extent, range);
	version++;
	return extent;
}

void extent_free(struct extent *extent)
{
	version++;
	root = erase(root, extent);
	version++;
	give_back(extent);
}

void extent_set_range(struct extent *extent, struct address_range range)
{
	version++;
	root = erase(root, extent);
	enter(extent, range);
	version++;
}

/* Prepends the subtree's extents that overlap `range` to `list`. */
static struct extent *collect(struct extent *node, struct address_range range, struct extent *list)
{
	if (!node || node->highest_end <= range.start)
		return list;
	if (node->start < range.end) {
		list = collect(node->children[HIGHER], range, list);
		if (node->end > range.start) {
			node->next_found = list;
			list = node;
		}
	}
	return collect(node->children[LOWER], range, list);
}

struct extent *extents_find(struct address_range range)
{
	return range.start < range.end ? collect(root, range, NULL) : NULL;
}

struct extent *extents_first(struct address_range range)
{
	struct extent *node = PEEK(root);

	for (unsigned depth = 0; node && depth < DEPTH_LIMIT; depth++) {
		struct extent *lower = PEEK(node->children[LOWER]);

		if (PEEK(node->highest_end) <= range.start)
			break;
		if (lower && PEEK(lower->highest_end) > range.start)
			node = lower;
		else if (PEEK(node->start) >= range.end)
			break;
		else if (PEEK(node->end) > range.start)
			return node;
		else
			node = PEEK(node->children[HIGHER]);
	}
	return NULL;
}

bool pins_overlap(struct address_range range)
{
	enum {
		/* After this many, answer true: the caller then checks again under the lock. */
		ATTEMPTS = 16
	};

	for (unsigned attempt = 0; attempt < ATTEMPTS; attempt++) {
		unsigned before = atomic_load_explicit(&version, memory_order_acquire);
		bool overlaps = range.start < range.end && extents_first(range);

		atomic_thread_fence(memory_order_acquire);
		if (likely(!(before & 1) && PEEK(version) == before))
			return overlaps;
		sched_yield();
	}
	return true;
}

bool extents_are_empty(void)
{
	return !root;
}

void extents_forget_all(void)
{
	root = NULL;
}
