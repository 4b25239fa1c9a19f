/*
 * The engine's lock. It knows its holder, because a signal handler that calls exit() runs the
 * program's clean-up on top of whatever it interrupted, and that must not hang.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "util/bits.h"
#include "util/spin.h"

struct engine_lock {
	_Atomic uintptr_t holder;
	_Atomic unsigned waiters; /* those who merely poll stand back for them */
	unsigned nesting;         /* guarded by the lock */
};

static inline uintptr_t lock_this_thread(void)
{
	return (uintptr_t)__builtin_thread_pointer();
}

static inline bool lock_try(struct engine_lock *lock)
{
	uintptr_t nobody = 0;

	return atomic_compare_exchange_strong_explicit(&lock->holder, &nobody, lock_this_thread(),
						       memory_order_acquire, memory_order_relaxed);
}

static inline bool lock_is_free(struct engine_lock *lock)
{
	return !atomic_load_explicit(&lock->holder, memory_order_relaxed);
}

static inline bool lock_is_mine(struct engine_lock *lock)
{
	return atomic_load_explicit(&lock->holder, memory_order_relaxed) == lock_this_thread();
}

static inline bool lock_is_wanted(struct engine_lock *lock)
{
	return atomic_load_explicit(&lock->waiters, memory_order_relaxed);
}

void lock_wait(struct engine_lock *lock);

static inline void lock_acquire(struct engine_lock *lock)
{
	if (unlikely(!lock_try(lock)))
		lock_wait(lock);
}

static inline void lock_release(struct engine_lock *lock)
{
	if (unlikely(lock->nesting))
		lock->nesting--;
	else
		atomic_store_explicit(&lock->holder, 0, memory_order_release);
}
