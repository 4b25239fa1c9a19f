#include "engine/core_load.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/private_fd.h"

#define MEASUREMENT_LIFE_NS (5 * NS_PER_MS)

static uint64_t cpu_time_ns(clockid_t clock)
{
	struct timespec time = { 0 };

	clock_gettime(clock, &time);
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

void core_load_open(struct core_load *load)
{
	*load = (struct core_load){
		.load_fd = private_fd_adopt(open("/proc/loadavg", O_RDONLY | O_CLOEXEC)),
		.online_cores = sysconf(_SC_NPROCESSORS_ONLN), /* read once: glibc opens a file */
	};
}

void core_load_close(struct core_load *load)
{
	private_fd_close(load->load_fd);
}

/* Runnable threads on the whole machine, including ours: field 4 of /proc/loadavg. */
static long runnable_threads(int load_fd)
{
	char text[128] = "";
	const char *field = text;
	ssize_t size = pread(load_fd, text, sizeof(text) - 1, 0);

	for (int skipped = 0; field && skipped < 3; skipped++)
		field = strchr(field + 1, ' ');
	return size > 0 && field ? strtol(field, NULL, 10) : LONG_MAX;
}

static uint64_t allowed_cores(void)
{
	cpu_set_t allowed;

	return sched_getaffinity(0, sizeof(allowed), &allowed) ? 1 : (uint64_t)CPU_COUNT(&allowed);
}

void core_load_update(struct core_load *load, uint64_t now_ns)
{
	uint64_t elapsed_ns = now_ns - load->measured_at_ns;
	uint64_t others_ns;
	int64_t used_ns;

	if (elapsed_ns < MEASUREMENT_LIFE_NS)
		return;
	others_ns = cpu_time_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_time_ns(CLOCK_THREAD_CPUTIME_ID);
	used_ns = (int64_t)(others_ns - load->other_threads_cpu_ns);
	/* A pinned process can fill its own cores on a machine that is otherwise idle. */
	if (used_ns >= (int64_t)((allowed_cores() - 1) * elapsed_ns + elapsed_ns / 8))
		load->demand = CORE_WANTED_BY_PROGRAM;
	else if (runnable_threads(load->load_fd) > load->online_cores)
		load->demand = CORE_WANTED_BY_OTHERS;
	else
		load->demand = CORE_FREE;
	load->measured_at_ns = now_ns;
	load->other_threads_cpu_ns = others_ns;
}
