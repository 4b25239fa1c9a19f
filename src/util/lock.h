/*
 * A biased lock for short sections, private to one process. All zero is unlocked.
 *
 * An atomic instruction waits for every earlier store, and on the data path those are cache misses.
 * So the lock becomes biased to a thread that has long been its only user, and that owner enters
 * with plain stores. Another thread revokes the bias with membarrier(2), which supplies the fence
 * that the owner left out.
 *
 * Its holder may take it again, since what it calls can lead back to it through a libc wrapper.
 */
#pragma once

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "util/bits.h"
#include "util/race_detector.h"

struct lock {
	_Atomic uintptr_t holder;       /* 0 while the biased owner is inside */
	_Atomic uintptr_t active_owner; /* the biased owner, or 0 while the bias is revoked */
	/* Never changes once set, so the next field has one writer. */
	_Atomic uintptr_t biased_owner;
	atomic_bool is_owner_inside;
	_Atomic unsigned waiters;
	bool is_hardware; /* models hardware: hide the ordering that it gives from TSan */

	/* Guarded by the lock. The first two fill one word, so that one load tests both. */
	alignas(4) uint16_t is_held_without_bias;
	uint16_t nesting;
	unsigned streak;
	uintptr_t last_user;
};

/* Call once per process, before any lock can be biased. Slow if there are already threads. */
void lock_allow_bias(void);

/* Whether lock_fence_other_threads() is quick. It is not if membarrier(2) is forbidden. */
bool lock_can_fence_other_threads(void);

/* Acts as a full memory fence in each of the process's other threads. */
void lock_fence_other_threads(void);

/*
 * These three never bias the lock to the caller. They are for control commands and the engine's
 * thread.
 */
bool lock_try_as_non_owner(struct lock *lock);
void lock_acquire_as_non_owner(struct lock *lock);
bool lock_acquire_within(struct lock *lock, uint64_t limit_ns);

bool lock_is_mine(struct lock *lock);

/* The out-of-line halves of the functions below. */
bool lock_try_unbiased(struct lock *lock);
void lock_acquire_unbiased(struct lock *lock);

static inline uintptr_t lock_this_thread(void)
{
	return (uintptr_t)__builtin_thread_pointer();
}

static inline bool lock_try_biased(struct lock *lock)
{
	uintptr_t self = lock_this_thread();

	if (unlikely(atomic_load_explicit(&lock->active_owner, memory_order_relaxed) != self ||
		     atomic_load_explicit(&lock->is_owner_inside, memory_order_relaxed)))
		return false;
	atomic_store_explicit(&lock->is_owner_inside, true, memory_order_relaxed);
	atomic_signal_fence(memory_order_seq_cst);
	if (unlikely(atomic_load_explicit(&lock->active_owner, memory_order_acquire) != self)) {
		atomic_store_explicit(&lock->is_owner_inside, false, memory_order_release);
		return false;
	}
	return true;
}

static inline bool lock_is_wanted(struct lock *lock)
{
	return atomic_load_explicit(&lock->waiters, memory_order_relaxed);
}

/* Also fails if another thread is waiting for the lock, since a waiter has more urgent work. */
static inline bool lock_try(struct lock *lock)
{
	return lock_try_biased(lock) || lock_try_unbiased(lock);
}

static inline void lock_acquire(struct lock *lock)
{
	if (!lock_try_biased(lock))
		lock_acquire_unbiased(lock);
}

static inline void lock_release(struct lock *lock)
{
	if (likely(!lock->is_held_without_bias && !lock->nesting)) {
		atomic_store_explicit(&lock->is_owner_inside, false, memory_order_release);
	} else if (lock->nesting) {
		lock->nesting--;
	} else {
		lock->is_held_without_bias = false;
		race_detector_ignore_end(lock->is_hardware ? NULL : lock);
		atomic_store_explicit(&lock->holder, 0, memory_order_release);
	}
}
