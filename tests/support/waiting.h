/* Bounded waits. A test waits long for what must happen, and briefly for what must not. */
#pragma once

#include <poll.h>
#include <sched.h>
#include <stdbool.h>

#include "support/cmocka_all.h"
#include "util/clock.h"

enum {
	WAIT_LIMIT_MS = 30000,
	QUIET_MS = 40,
};

static inline uint64_t deadline_in_ms(unsigned ms)
{
	return clock_now_ns() + ms * NS_PER_MS;
}

/* Gives way to the other side, which may share this core. */
static inline bool yield_before(uint64_t deadline_ns)
{
	sched_yield();
	return clock_now_ns() < deadline_ns;
}

#define wait_until(condition)                                                                      \
	do {                                                                                       \
		uint64_t give_up_ns = deadline_in_ms(WAIT_LIMIT_MS);                               \
		while (!(condition))                                                               \
			if (!yield_before(give_up_ns))                                             \
				fail_msg("gave up waiting until %s", #condition);                  \
	} while (0)

static inline bool becomes_readable(int fd, int timeout_ms)
{
	struct pollfd watched = { .fd = fd, .events = POLLIN };

	return poll(&watched, 1, timeout_ms) == 1;
}
