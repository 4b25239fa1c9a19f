/* The data path's copies move exactly their bytes, at any length and alignment. */
#include <signal.h>
#include <stdalign.h>

#include "support/bytes.h"
#include "support/pages.h"
#include "support/suite.h"
#include "util/copy.h"

enum {
	BLOCK = 128,
	LONGEST = 3 * BLOCK + 20,
};

static void check_every_length_and_alignment(void (*copy)(void *, const void *, size_t))
{
	alignas(BLOCK) uint8_t area[LONGEST + 2 * BLOCK];

	for (size_t length = 0; length <= LONGEST; length++) {
		/* No longer than it must be, so that a sanitizer sees a read beyond it. */
		uint8_t *source = suite_alloc(length);

		pattern_fill(source, length, length);
		for (size_t offset = 1; offset <= BLOCK; offset++) {
			memset(area, 0, sizeof(area));
			copy(area + offset, source, length);
			assert_zeroed(area, offset);
			assert_int_equal(memcmp(area + offset, source, length), 0);
			assert_zeroed(area + offset + length, BLOCK);
		}
	}
}

static void a_small_copy_moves_exactly_its_bytes(NO_STATE)
{
	check_every_length_and_alignment(copy_small);
}

static void an_ordered_copy_moves_exactly_its_bytes(NO_STATE)
{
	check_every_length_and_alignment(copy_in_order);
}

static void copy_past_the_cache(void *destination, const void *source, size_t length)
{
	if (length)
		copy_for_other_core(&(struct copy_timings){ .goes_past = true }, destination,
				    source, length);
}

static void a_copy_past_the_cache_moves_exactly_its_bytes(NO_STATE)
{
	check_every_length_and_alignment(copy_past_the_cache);
}

/* A copy into these stops at its first store to the second page, and shows what came before. */
static struct {
	uint8_t *start;
	size_t length_before;
	struct pages barrier;
	volatile sig_atomic_t was_all_there;
} trap;

static void on_barrier(int signal_number)
{
	(void)signal_number;
	trap.was_all_there = !memchr(trap.start, 0, trap.length_before);
	pages_set_writable(trap.barrier, true);
}

static void an_ordered_copy_fills_one_block_before_it_touches_the_next(NO_STATE)
{
	size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
	uint8_t *pages = mmap(NULL, 2 * page_size, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint8_t source[LONGEST];

	assert_ptr_not_equal(pages, MAP_FAILED);
	pattern_fill(source, sizeof(source), 1);
	trap.barrier = (struct pages){ pages + page_size, page_size };
	/* cmocka puts its own handler back after each test. */
	sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = on_barrier }, NULL);
	for (size_t before = 1; before <= 2 * BLOCK; before++) {
		memset(pages, 0, page_size);
		trap.start = pages + page_size - before;
		trap.length_before = before;
		trap.was_all_there = false;
		pages_set_writable(trap.barrier, false);
		copy_in_order(trap.start, source, sizeof(source));
		assert_true(trap.was_all_there);
	}
	munmap(pages, 2 * page_size);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_small_copy_moves_exactly_its_bytes),
		TEST(a_copy_past_the_cache_moves_exactly_its_bytes),
		TEST(an_ordered_copy_moves_exactly_its_bytes),
		TEST(an_ordered_copy_fills_one_block_before_it_touches_the_next),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
