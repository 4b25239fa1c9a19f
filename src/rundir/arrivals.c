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
		/* For a poller that set the flag after the first addition, and is not yet asleep.
		 */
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

bool arrivals_take_core(struct arrivals *arrivals, uint32_t poller)
{
	_Atomic uint32_t *last =
		&arrivals->cores[(unsigned)sched_getcpu() % ARRAY_SIZE(arrivals->cores)]
			 .last_poller;

	return *last != poller && atomic_exchange(last, poller);
}
