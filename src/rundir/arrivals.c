#include "rundir/arrivals.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "rundir/state.h"
#include "util/clock.h"
#include "util/files.h"

int arrivals_attach(const struct fabric_config *fabric, struct arrivals **arrivals)
{
	int fd = state_open(fabric, O_RDWR | O_CREAT, ARRIVALS_FILE);
	int err;

	if (fd < 0)
		return fd;
	err = files_map(fd, sizeof(**arrivals), (void **)arrivals);
	close(fd);
	return err;
}

void arrivals_detach(struct arrivals *arrivals)
{
	if (arrivals)
		munmap(arrivals, sizeof(*arrivals));
}

void arrivals_add(struct arrival_count *count)
{
	int saved_errno = errno;

	count->value++;
	if (count->has_sleeper && atomic_exchange(&count->has_sleeper, false)) {
		/* For a poller that set the flag after the first addition, and is still awake. */
		count->value++;
		syscall(SYS_futex, &count->value, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
	}
	errno = saved_errno;
}

bool arrivals_wait(const struct arrival_count *count, uint32_t seen, uint64_t limit_ns)
{
	const struct timespec limit = timespec_from_ns(limit_ns);
	int saved_errno = errno;
	bool has_changed = !syscall(SYS_futex, &count->value, FUTEX_WAIT, seen, &limit, NULL, 0) ||
			   errno == EAGAIN;

	errno = saved_errno;
	return has_changed;
}

static struct core_pollers *own_core(struct arrivals *arrivals)
{
	return &arrivals->cores[(unsigned)sched_getcpu() % ARRAY_SIZE(arrivals->cores)];
}

bool arrivals_take_core(struct arrivals *arrivals, uint32_t poller)
{
	struct core_pollers *core = own_core(arrivals);

	return core->last != poller && atomic_exchange(&core->last, poller);
}

static uint32_t pollers_in(const struct core_pollers *core, uint32_t period)
{
	uint64_t word = core->counts[period % 2];

	return word >> 32 == period ? (uint32_t)word : 0;
}

uint32_t arrivals_count_poller(struct arrivals *arrivals, uint32_t period)
{
	struct core_pollers *core = own_core(arrivals);
	uint32_t before = pollers_in(core, period - 1);
	/* Pollers of one core rarely race here, and the count is only an estimate. */
	uint32_t count = pollers_in(core, period) + 1;

	core->counts[period % 2] = (uint64_t)period << 32 | count;
	return MAX_OF(count, before);
}
