/* Waiting for another thread. A waiter gives up its core soon, since the other may need it. */
#pragma once

#include <sched.h>
#include <time.h>

static inline void cpu_relax(void)
{
#if defined(__x86_64__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("yield");
#endif
}

/* One step of a wait that has taken `attempts` steps so far. */
static inline void spin_back_off(unsigned attempts)
{
	/* Sleeping is the only step that lets a holder of lower priority run. */
	static const struct timespec nap = { .tv_nsec = 20000 };

	if (attempts < 64)
		cpu_relax();
	else if (attempts < 128)
		sched_yield();
	else
		nanosleep(&nap, NULL);
}
