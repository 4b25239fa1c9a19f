/* Bytes spelled in hexadecimal. */
#include "support/bytes.h"

#include <stdlib.h>
#include <string.h>

#include "support/suite.h"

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
