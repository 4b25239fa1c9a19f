/* Seeded patterns, and bytes spelled in hexadecimal. */
#include "support/bytes.h"

#include <stdlib.h>
#include <string.h>

#include "support/suite.h"
#include "util/random.h"

static uint64_t next_word(struct random *random)
{
	return random_next(random) | UINT64_C(0x0101010101010101);
}

void pattern_fill(void *buffer, size_t length, uint64_t seed)
{
	struct random random = { seed };

	for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
		uint64_t word = next_word(&random);

		memcpy((uint8_t *)buffer + at, &word, MIN_OF(sizeof(word), length - at));
	}
}

bool pattern_matches(const void *buffer, size_t length, uint64_t seed)
{
	struct random random = { seed };

	for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
		uint64_t word = next_word(&random);
		size_t size = MIN_OF(sizeof(word), length - at);

		if (memcmp((const uint8_t *)buffer + at, &word, size) != 0)
			return false;
	}
	return true;
}

size_t bytes_from_hex(uint8_t *bytes, const char *hex)
{
	size_t count = 0;

	for (hex += strspn(hex, " "); *hex; hex += 2 + strspn(hex + 2, " ")) {
		const char digits[] = { hex[0], hex[1], '\0' };

		bytes[count++] = (uint8_t)strtoul(digits, NULL, 16);
	}
	return count;
}

void assert_hex(const uint8_t *bytes, const char *hex)
{
	uint8_t *expected = suite_alloc(strlen(hex));
	size_t count = bytes_from_hex(expected, hex);

	assert_memory_equal(bytes, expected, count);
}
