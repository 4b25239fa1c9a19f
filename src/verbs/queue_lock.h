/* The lock of a provider's queue, which costs nothing if the program has promised one thread. */
#pragma once

#include "util/spin.h"

struct queue_lock {
	struct spin spin;
	bool unshared;
};

static inline void queue_lock(struct queue_lock *lock)
{
	if (!lock->unshared)
		spin_lock(&lock->spin);
}

static inline void queue_unlock(struct queue_lock *lock)
{
	spin_unlock(&lock->spin);
}
