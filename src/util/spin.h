/*
 * A lock for short sections, private to one process. Unlocking is a plain store. A waiter gives up
 * its core soon, since the holder may need that very core.
 */
#pragma once

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>

struct spin {
	atomic_bool held;
};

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

static inline bool spin_try_lock(struct spin *spin)
{
	return !atomic_load_explicit(&spin->held, memory_order_relaxed) &&
	       !atomic_exchange_explicit(&spin->held, true, memory_order_acquire);
}

static inline void spin_lock(struct spin *spin)
{
	for (unsigned attempts = 0; !spin_try_lock(spin); attempts++)
		spin_back_off(attempts);
}

static inline void spin_unlock(struct spin *spin)
{
	atomic_store_explicit(&spin->held, false, memory_order_release);
}
