#include "util/entropy.h"

#include <sys/random.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/random.h"

uint64_t entropy_draw(void)
{
	struct random fallback;
	uint64_t value;

	if (getrandom(&value, sizeof(value), GRND_NONBLOCK) == sizeof(value))
		return value;
	/* A sandbox may forbid that call. */
	fallback.state = clock_now_ns() ^ (uint64_t)getpid() << 40;
	return random_next(&fallback);
}
