/* A pattern is the output of the seeded generator, cut to length. */
#include "pair/pattern.h"

#include <string.h>

#include "util/random.h"

static uint64_t next_word(struct random *random)
{
	return random_next(random) | UINT64_C(0x0101010101010101);
}

void pattern_fill(void *buffer, size_t length, uint64_t seed)
{
	uint8_t *bytes = buffer;
	struct random random = { seed };

	for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
		uint64_t word = next_word(&random);

		if (length - at >= sizeof(word))
			memcpy(bytes + at, &word, sizeof(word));
		else
			memcpy(bytes + at, &word, length - at);
	}
}

size_t pattern_match(const void *buffer, size_t length, uint64_t seed)
{
	const uint8_t *bytes = buffer;
	struct random random = { seed };

	for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
		uint64_t expected = next_word(&random);
		uint64_t found = expected;

		if (length - at >= sizeof(found))
			memcpy(&found, bytes + at, sizeof(found));
		else
			memcpy(&found, bytes + at, length - at);
		if (found != expected)
			return at + (size_t)__builtin_ctzll(found ^ expected) / 8;
	}
	return length;
}
