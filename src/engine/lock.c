#include "engine/lock.h"

#include "util/caller_state.h"

void lock_wait(struct engine_lock *lock)
{
	struct caller_state caller;

	if (lock_is_mine(lock)) {
		lock->nesting++;
		return;
	}
	caller = caller_state_save();
	atomic_fetch_add(&lock->waiters, 1);
	for (unsigned attempts = 0; !lock_is_free(lock) || !lock_try(lock); attempts++)
		spin_back_off(attempts);
	atomic_fetch_sub(&lock->waiters, 1);
	caller_state_restore(caller);
}
