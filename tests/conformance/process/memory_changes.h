/*
 * The ways in which a program can get memory, and then unmap or change it while it is registered.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
	REGION_BYTES = 1 << 20,
	/*
	 * The part of the region that a partial change affects. Both are whole pages at any page
	 * size.
	 */
	PART_OFFSET = 192 << 10,
	PART_BYTES = 320 << 10,
};

struct target {
	uint8_t *region;
	size_t offset; /* these two give the bytes that the change concerns */
	size_t length;
	void *block; /* from malloc() */
	void *neighbour;

	/* After the change. */
	uint8_t *new_memory;  /* other pages, now at the bytes' old address; or NULL */
	const uint8_t *alias; /* where the program sees the registered pages; or NULL */
};

struct memory_change {
	const char *name;
	void (*allocate)(struct target *target); /* sets `region` */
	void (*change)(struct target *target);
	enum {
		ALL = 1,
		PART = 2,
		ALL_OR_PART = ALL | PART,
		IN_THREAD = 4, /* which has an arena of its own */
	} variants;
};

/* Ends with a row of zeroes. */
extern const struct memory_change memory_changes[];
