#include "held_writer.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/suite.h"
#include "support/waiting.h"

enum {
	NAP_S = 60,
	TARGET_LIMIT = 4,
};

enum stage {
	FREE,
	ARMED,
	HELD,
};

static _Atomic int *stage; /* shared by the two processes */
static atomic_uint skipped_s;
static _Thread_local unsigned naps_left;

void held_writer_init(void)
{
	stage = mmap(NULL, sizeof(*stage), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
}

static void release(void *unused)
{
	(void)unused;
	held_writer_release();
}

void held_writer_arm(void)
{
	*stage = ARMED;
	suite_defer(release, NULL);
}

bool held_writer_is_held(void)
{
	return *stage == HELD;
}

void held_writer_release(void)
{
	naps_left = 0;
	*stage = FREE;
}

void held_writer_release_after_naps(unsigned count)
{
	naps_left = count;
}

static int await_release(void *unused)
{
	uint64_t give_up_ns = deadline_in_ms(WAIT_LIMIT_MS);

	(void)unused;
	while (held_writer_is_held() && yield_before(give_up_ns))
		continue;
	return 0;
}

/* The parent of a vfork uses no CPU time, and /proc shows it as neither stopped nor asleep. */
static pid_t hold(void)
{
	static alignas(16) char stack[64 * 1024];
	pid_t child =
		clone(await_release, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);

	assert_true(child > 0);
	return child;
}

ssize_t process_vm_writev(pid_t pid, const struct iovec *parts, unsigned long part_count,
			  const struct iovec *targets, unsigned long target_count,
			  unsigned long flags)
{
	struct iovec targets_read[TARGET_LIMIT];
	int armed = ARMED;
	pid_t holder = 0;
	ssize_t stored;

	if (stage && *stage == ARMED) {
		assert_true(target_count <= TARGET_LIMIT);
		targets = memcpy(targets_read, targets, target_count * sizeof(*targets));
		if (atomic_compare_exchange_strong(stage, &armed, HELD))
			holder = hold();
	}
	stored = syscall(SYS_process_vm_writev, pid, parts, part_count, targets, target_count,
			 flags);
	/* Not before the write: a thread that sleeps is taken to be outside it. */
	if (holder)
		waitpid(holder, NULL, 0);
	return stored;
}

int nanosleep(const struct timespec *duration, struct timespec *rest)
{
	if (naps_left) {
		skipped_s += NAP_S;
		if (!--naps_left)
			held_writer_release();
	}
	return (int)syscall(SYS_nanosleep, duration, rest);
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
	static _Atomic(__typeof__(&clock_gettime)) real;
	int result;

	if (!real)
		real = (__typeof__(&clock_gettime))dlsym(RTLD_NEXT, "clock_gettime");
	result = real(clock, now);
	if (clock == CLOCK_MONOTONIC)
		now->tv_sec += skipped_s;
	return result;
}
