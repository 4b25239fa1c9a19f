/*
 * Failure points, and a count of what a process holds. This is a library that stands between
 * verbsim's libraries and libc, so it sees the calls that libverbsim.so passes on, not those that
 * it answers. Calls from other code never fail.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	SITE_LIMIT = 2048,
	SITE_FRAME_LIMIT = 24,
};

/* A call to libc, and the chain of verbsim's functions that led to it. */
struct site {
	const char *function;
	const void *frames[SITE_FRAME_LIMIT]; /* innermost first; the rest are NULL */
	unsigned calls;
};

struct survey {
	struct site sites[SITE_LIMIT];
	unsigned count;
};

/* Before either of the next two, and before any fork: finds verbsim's libraries. */
void points_prepare(void);

/* From now on, counts the calls from each site. */
void points_survey(struct survey *survey);

/* Has the site's call with that number fail. The first is 0. */
void points_aim(const struct site *site, unsigned number);

/* Ends both. */
void points_stop(void);

/* The errno with which it has failed, or 0. */
int points_injected_errno(void);

/* For the allocators and mappings of any code. */
long points_live_blocks(void);
long points_mapped_pages(void);

/* Puts the monotonic clock forward, as verbsim reads it. */
void points_skip_a_second(void);

bool is_in_verbsim(const void *code);

/* For interposers.c: whether this call is to fail. If so, it sets errno. */
bool point_fails(const char *function, const void *caller, int error);
