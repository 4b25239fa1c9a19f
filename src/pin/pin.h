/*
 * Registered memory keeps its pages.
 *
 * Linux pins an MR's pages, so an adapter goes on using them whatever becomes of their address.
 * A process cannot pin, but it can move pages. So before a call takes registered pages out of the
 * program's reach, they are moved to an address of our own, and the MR follows them there.
 *
 * A pin is a list of extents: contiguous parts of the MR, each with the address that it has now.
 * While they all adjoin and can be accessed, `bytes` is an ordinary pointer. Otherwise it is an
 * indirect address, which has its top bit set. Arithmetic works on both kinds, but only pin_read()
 * and pin_write() can follow an indirect one. Links test for that where they move payloads.
 *
 * An on-demand MR pins nothing, and follows its addresses. Those are indirect too, with a second
 * bit set. They are accessed by system calls, since the program may unmap them at any moment.
 *
 * Nothing here calls malloc() or a wrapper, since an allocator may be the caller. All but
 * pins_overlap() need the engine's lock.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct extent;

/* No process has an address this high. */
#define PIN_ADDRESS_LIMIT (UINT64_C(1) << 57)
#define PIN_ON_DEMAND (UINT64_C(3) << 62)

/* A half-open range of addresses: `end` is excluded. */
struct address_range {
	uintptr_t start;
	uintptr_t end;
};

struct pin {
	uint8_t *bytes; /* where the adapter finds the first byte */
	/*
	 * Called when `bytes` has moved by `shift`, for an owner that caches addresses. May be
	 * NULL.
	 */
	void (*on_moved)(struct pin *pin, intptr_t shift);

	uint64_t length;
	uint64_t serial; /* how many pins were opened before it */
	bool is_written;
	struct extent *extents; /* by offset */
	struct extent *window;  /* its range of indirect addresses; NULL until needed */
	uint8_t *backup;        /* see pins_back_up(); NULL if there is none */
};

/* How many pins have an indirect address, and how many have a backup. */
extern unsigned pins_indirect;
extern atomic_uint pins_backed_up;

extern _Atomic uint64_t pins_opened;

/* At most the length of the shortest pin; SIZE_MAX while there are none. */
extern _Atomic size_t pins_shortest;

static inline bool pins_exist(void)
{
	return atomic_load_explicit(&pins_shortest, memory_order_relaxed) != SIZE_MAX;
}

/*
 * Both return 0 or -ENOMEM. pin_open_on_copy() pins a copy of each private page, and a second
 * mapping of each shared one.
 */
int pin_open(struct pin *pin, struct address_range range, bool is_written);
int pin_open_on_copy(struct pin *pin, struct address_range range, bool is_written);
/* The range must end at or below PIN_ADDRESS_LIMIT. */
void pin_open_on_demand(struct pin *pin, struct address_range range);
void pin_close(struct pin *pin);

/* In a forked child. */
void pins_forget_all(void);

/* Whether any of these bytes of the pin is no longer visible to the program at any address. */
bool pin_is_detached(const struct pin *pin, uint64_t offset, uint64_t length);

/* Whether any pin may overlap the range. Takes no lock. */
bool pins_overlap(struct address_range range);

static inline bool address_is_indirect(const void *address)
{
	return (intptr_t)address < 0;
}

static inline bool address_is_on_demand(const void *address)
{
	return (uintptr_t)address >= PIN_ON_DEMAND;
}

/* The program's own address for one in an on-demand MR. */
static inline uintptr_t address_in_program(const void *on_demand)
{
	return (uintptr_t)on_demand - PIN_ON_DEMAND;
}

/* These take either kind of address. A write is stored in order, as by copy_in_order(). */
void pin_read(void *to, const void *address, size_t length);
void pin_write(void *address, const void *from, size_t length);

/* An ordinary pointer to the aligned word at either kind of address, or NULL if it is protected. */
void *pin_find_word(void *address);
