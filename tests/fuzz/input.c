#include "fuzz/input.h"

#include <err.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "support/suite.h"
#include "util/random.h"

enum {
	SEED_COUNT = 32,
	SEED_LENGTH_STEP = 16,
	DAMAGE_LIMIT = 3,
};

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

static struct input {
	const uint8_t *next;
	size_t left;
	FILE *seed; /* if one is being made */
	struct random random;
} input;

bool fuzz_has_more(void)
{
	return input.left;
}

void fuzz_rewrite(void *bytes, size_t length)
{
	length = MIN_OF(length, input.left);
	if (!length)
		return;
	input.left -= length;
	if (input.seed) {
		fwrite(bytes, 1, length, input.seed);
	} else {
		memcpy(bytes, input.next, length);
		input.next += length;
	}
}

uint32_t fuzz_below(uint32_t bound)
{
	uint32_t number = 0;

	for (uint32_t range = bound - 1; range && input.left; range >>= CHAR_BIT) {
		uint8_t byte = (uint8_t)random_next(&input.random);

		fuzz_rewrite(&byte, 1);
		number = number << CHAR_BIT | byte;
	}
	return number % bound;
}

void fuzz_damage(uint8_t *bytes, size_t length)
{
	for (unsigned count = 1 + fuzz_below(DAMAGE_LIMIT); length && count; count--) {
		uint8_t *byte = &bytes[fuzz_below((uint32_t)length)];

		/* Sequence numbers and lengths are most telling when they are nearly right. */
		*byte += fuzz_one_in(2) ? fuzz_below(UINT8_MAX + 1) : fuzz_below(5) - 2;
	}
}

void fuzz_damage_fields(void *structure, size_t size)
{
	size_t width = (size_t)1 << fuzz_below(4);
	unsigned bits = CHAR_BIT * width;
	unsigned power;
	uint64_t value;

	if (size < width || fuzz_one_in(3)) {
		fuzz_damage(structure, size);
		return;
	}
	/* The field's own width wraps round, which gives 0 and the largest values. */
	power = fuzz_one_in(2) ? fuzz_below(bits) : bits;
	value = (power < bits ? UINT64_C(1) << power : 0) + fuzz_below(3) - 1;
	memcpy((uint8_t *)structure + width * fuzz_below(size / width), &value, width);
}

static void run(struct input next)
{
	input = next;
	fuzz_target();
	suite_tidy(NULL);
}

/* Unbuffered, so that a seed which crashes the target is there to replay. */
static void make_seed(const char *directory, unsigned number)
{
	char path[PATH_MAX];
	FILE *seed;

	snprintf(path, sizeof(path), "%s/seed-%u", directory, number);
	seed = fopen(path, "w");
	if (!seed || setvbuf(seed, NULL, _IONBF, 0))
		err(EXIT_FAILURE, "cannot make %s", path);
	run((struct input){
		.left = number * SEED_LENGTH_STEP, .seed = seed, .random = { number } });
	if (ferror(seed) || fclose(seed))
		err(EXIT_FAILURE, "cannot write %s", path);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	const char *directory = getenv("VERBSIM_FUZZ_SEEDS");

	(void)argc;
	(void)argv;
	suite_abort_on_failure();
	if (!directory)
		return 0;
	for (unsigned number = 1; number <= SEED_COUNT; number++)
		make_seed(directory, number);
	exit(EXIT_SUCCESS);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	run((struct input){ .next = bytes, .left = length });
	return 0;
}
