#include "fuzz/live/arena.h"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include "fuzz/live/wrap.h"
#include "kernel/memory/user_memory.h"
#include "support/suite.h"

/* Addresses end up in commands and packets, and must be the same when an input is replayed. */
#define ARENA_ADDRESS UINT64_C(0x300000000000)

enum {
	ARENA_SIZE = 16 << 20,
	HOLE_SIZE = 1 << 20,
	PLOT_LIMIT = 128,
	GUARD_BYTE = 0xa5,
};

enum use {
	WRITABLE,
	FROZEN,
	WITHDRAWN,
};

static struct plot {
	uint8_t *bytes;
	size_t size;
	enum use use;
} plots[PLOT_LIMIT];
static unsigned plot_count;
static uint8_t *arena;
static size_t used;

static void map_arena(void)
{
	arena = mmap(pointer_from(ARENA_ADDRESS), ARENA_SIZE + HOLE_SIZE, PROT_NONE,
		     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert_int_equal(mprotect(arena, ARENA_SIZE, PROT_READ | PROT_WRITE), 0);
}

uint64_t arena_hole(void)
{
	return (uintptr_t)arena + ARENA_SIZE;
}

bool arena_has_room(void)
{
	return plot_count < PLOT_LIMIT * 3 / 4 && used < ARENA_SIZE * 3 / 4;
}

static void guard(uint8_t *bytes, size_t size)
{
	memset(bytes, GUARD_BYTE, size);
	ASAN_POISON_MEMORY_REGION(bytes, size);
}

void *arena_take(size_t size, size_t offset)
{
	size_t start = used + ARENA_PAGE + offset;
	size_t end = align_up(start + size, ARENA_PAGE) + ARENA_PAGE;

	if (!arena)
		map_arena();
	assert_true(plot_count < PLOT_LIMIT && end <= ARENA_SIZE);
	guard(arena + used, start - used);
	guard(arena + start + size, end - start - size);
	used = end;
	plots[plot_count++] = (struct plot){ arena + start, size, WRITABLE };
	return memset(arena + start, 0, size);
}

static struct plot *find_plot(uint64_t address, uint64_t size)
{
	for (struct plot *plot = plots; plot < plots + plot_count; plot++) {
		uint64_t offset = address - (uintptr_t)plot->bytes;

		if (offset <= plot->size && size <= plot->size - offset)
			return plot;
	}
	return NULL;
}

void arena_freeze(void *bytes)
{
	struct plot *plot = find_plot((uintptr_t)bytes, 0);

	memset(bytes, GUARD_BYTE, plot->size);
	plot->use = FROZEN;
}

void arena_withdraw(void *bytes)
{
	struct plot *plot = find_plot((uintptr_t)bytes, 0);

	if (plot->use == WRITABLE)
		arena_freeze(bytes);
	ASAN_POISON_MEMORY_REGION(bytes, plot->size);
	plot->use = WITHDRAWN;
}

static void assert_untouched(const uint8_t *start, const uint8_t *end)
{
	if (*start != GUARD_BYTE || memcmp(start, start + 1, end - start - 1) != 0)
		fail_msg("something has written between %p and %p", (void *)start, (void *)end);
}

void arena_check_and_clear(void)
{
	const uint8_t *checked = arena;

	if (!used)
		return;
	ASAN_UNPOISON_MEMORY_REGION(arena, used);
	for (const struct plot *plot = plots; plot < plots + plot_count; plot++) {
		if (plot->use == WRITABLE) {
			assert_untouched(checked, plot->bytes);
			checked = plot->bytes + plot->size;
		}
	}
	assert_untouched(checked, arena + used);
	plot_count = 0;
	used = 0;
}

bool arena_allows(uint64_t address, uint64_t size, bool is_written)
{
	const struct plot *plot = find_plot(address, size);

	return plot && (plot->use == WRITABLE || (plot->use == FROZEN && !is_written));
}

/* Where the kernel layer's own checks are sure to refuse, they get to do so. */
static bool may_try(uint64_t address, uint64_t size, bool is_written)
{
	return !size || address < ARENA_PAGE || address - arena_hole() < HOLE_SIZE ||
	       address + size < address || arena_allows(address, size, is_written);
}

WRAPPED(user_read);
WRAPPED(user_write);
WRAPPED(user_write_padded);
WRAPPED(user_check_writable);
WRAPPED(user_pin);

int __wrap_user_read(void *to, uint64_t address, size_t size)
{
	return may_try(address, size, false) ? __real_user_read(to, address, size) : -EFAULT;
}

int __wrap_user_write(uint64_t address, const void *from, size_t size)
{
	return may_try(address, size, true) ? __real_user_write(address, from, size) : -EFAULT;
}

int __wrap_user_write_padded(uint64_t address, size_t room, const void *from, size_t size)
{
	return may_try(address, room, true) ? __real_user_write_padded(address, room, from, size)
					    : -EFAULT;
}

int __wrap_user_check_writable(uint64_t address, size_t size)
{
	return may_try(address, size, true) ? __real_user_check_writable(address, size) : -EFAULT;
}

int __wrap_user_pin(uint64_t address, uint64_t size, bool is_written)
{
	return may_try(address, size, is_written) ? __real_user_pin(address, size, is_written)
						  : -EFAULT;
}
