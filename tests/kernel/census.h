/* What the process has, as /proc shows it. */
#pragma once

int count_descriptors(void);
int count_threads(void);

/* Mappings whose line in /proc/self/maps contains `text`. */
int count_mappings(const char *text);

/* Fails with `expected_errno`. For a call that returns -1. */
#define assert_fails(call, expected_errno)                                                         \
	do {                                                                                       \
		errno = 0;                                                                         \
		long outcome = (call);                                                             \
		int failure = errno;                                                               \
		assert_int_equal(outcome, -1);                                                     \
		assert_int_equal(failure, expected_errno);                                         \
	} while (0)
