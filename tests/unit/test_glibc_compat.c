/* What newer glibc headers call in place of the old functions gives the same results. */
#include <arpa/inet.h>

#include "compat/glibc.h"
#include "support/suite.h"

static void numbers_keep_their_sign_and_width(void **state)
{
	char *end;

	(void)state;
	assert_int_equal(__isoc23_strtol("-0x10 left", &end, 0), -16);
	assert_string_equal(end, " left");
	assert_int_equal(__isoc23_strtoll("-9223372036854775808", NULL, 10), INT64_MIN);
	assert_int_equal(__isoc23_strtoimax("-9223372036854775808", NULL, 10), INT64_MIN);
	assert_int_equal(__isoc23_strtoul("ffffffffffffffff", NULL, 16), UINT64_MAX);
	assert_int_equal(__isoc23_strtoull("ffffffffffffffff", NULL, 16), UINT64_MAX);
	assert_int_equal(__isoc23_strtoumax("ffffffffffffffff", NULL, 16), UINT64_MAX);
}

static void strings_and_files_are_scanned(void **state)
{
	char text[] = "7f word";
	FILE *file = fmemopen(text, sizeof(text), "r");
	unsigned numbers[2];
	char word[8];

	(void)state;
	assert_int_equal(__isoc23_sscanf(text, "%x %7s", &numbers[0], word), 2);
	assert_string_equal(word, "word");
	assert_int_equal(__isoc23_fscanf(file, "%x %x", &numbers[1], &numbers[0]), 1);
	assert_int_equal(numbers[0], 0x7f);
	assert_int_equal(numbers[1], 0x7f);
	assert_int_equal(fclose(file), 0);
}

static void addresses_fit_exactly(void **state)
{
	char text[sizeof("10.0.0.1")];
	struct in_addr address;

	(void)state;
	assert_int_equal(__inet_pton_chk(AF_INET, "10.0.0.1", &address, sizeof(address)), 1);
	assert_string_equal(__inet_ntop_chk(AF_INET, &address, text, sizeof(text), sizeof(text)),
			    "10.0.0.1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(numbers_keep_their_sign_and_width),
		TEST(strings_and_files_are_scanned),
		TEST(addresses_fit_exactly),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
