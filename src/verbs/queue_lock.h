/* The lock of a provider's queue. It is skipped if the program has promised single-threaded use. */
#pragma once

#include "util/lock.h"

struct queue_lock {
	struct lock lock;
	bool unshared;
};

static inline void queue_lock(struct queue_lock *lock)
{
	if (likely(!lock->unshared))
		lock_acquire(&lock->lock);
}

static inline void queue_unlock(struct queue_lock *lock)
{
	if (likely(!lock->unshared))
		lock_release(&lock->lock);
}
