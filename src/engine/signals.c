#include "engine/signals.h"

#include "util/lock.h"
#include "util/system_call.h"

enum {
	DEFERRED_LIMIT = 256,
	FIRST_REALTIME_SIGNAL = 32,
};

_Thread_local volatile struct thread_signals thread_signals;

/* One table serves all threads, since thread-local storage comes out of each thread's stack. */
static struct deferred {
	_Atomic uintptr_t thread; /* 0 while the entry is free */
	uint64_t order;
	siginfo_t info;
} deferred[DEFERRED_LIMIT];

static uint32_t bit_of(int number)
{
	return number < FIRST_REALTIME_SIGNAL ? UINT32_C(1) << number : 0;
}

/* Handlers of different signals can interrupt each other, so each step here is one instruction. */
bool signals_defer(const siginfo_t *info)
{
	static _Atomic uint64_t next_order;
	uint32_t bit = bit_of(info->si_signo);

	if (!thread_signals.holds)
		return false;
	if (__atomic_fetch_or(&thread_signals.standard_deferred, bit, __ATOMIC_RELAXED) & bit)
		return true;
	for (struct deferred *entry = deferred; entry < deferred + DEFERRED_LIMIT; entry++) {
		uintptr_t nobody = 0;

		if (!atomic_compare_exchange_strong(&entry->thread, &nobody, lock_this_thread()))
			continue;
		entry->order = next_order++;
		entry->info = *info;
		__atomic_fetch_add(&thread_signals.deferred_count, 1, __ATOMIC_RELAXED);
		return true;
	}
	__atomic_fetch_and(&thread_signals.standard_deferred, ~bit, __ATOMIC_RELAXED);
	return false;
}

static struct deferred *find_oldest(void)
{
	struct deferred *oldest = NULL;

	for (struct deferred *entry = deferred; entry < deferred + DEFERRED_LIMIT; entry++)
		if (entry->thread == lock_this_thread() &&
		    (!oldest || entry->order < oldest->order))
			oldest = entry;
	return oldest;
}

/*
 * Signals stay blocked until every deferred one is pending again, since a handler that ran earlier
 * might never return.
 */
NOINLINE void signals_raise_deferred(void)
{
	sigset_t all;
	sigset_t before;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	for (struct deferred *entry; (entry = find_oldest()); entry->thread = 0)
		system_call(SYS_rt_tgsigqueueinfo, system_call(SYS_getpid, 0),
			    system_call(SYS_gettid, 0), entry->info.si_signo, (long)&entry->info);
	thread_signals.deferred_count = 0;
	thread_signals.standard_deferred = 0;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void signals_forget_deferred(void)
{
	for (struct deferred *entry = deferred; entry < deferred + DEFERRED_LIMIT; entry++)
		if (entry->thread)
			entry->thread = 0;
	thread_signals.deferred_count = 0;
	thread_signals.standard_deferred = 0;
}
