/* A pattern is the output of the seeded generator, cut to length. */
#include "pair/pattern.h"

#include <string.h>

#include "util/bits.h"
#include "util/random.h"

void pattern_fill(uint8_t *bytes, size_t length, uint64_t seed)
{
	struct random random = { seed };

	for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
		uint64_t word = random_next(&random);

		if (length - at >= sizeof(word))
			memcpy(bytes + at, &word, sizeof(word));
		else
			memcpy(bytes + at, &word, length - at);
	}
}

size_t pattern_match(const uint8_t *bytes, size_t length, uint64_t seed)
{
	struct random random = { seed };

	for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
		uint64_t expected = random_next(&random);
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
