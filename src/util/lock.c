#include "util/lock.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/caller_state.h"
#include "util/clock.h"
#include "util/spin.h"

enum {
	/*
	 * Acquisitions in a row by one thread before it gets the bias. That many save far more time
	 * than a later revocation costs.
	 */
	STREAK_FOR_BIAS = 4096
};

static bool membarrier(int command)
{
	int saved_errno = errno;
	bool has_worked = syscall(SYS_membarrier, command, 0, 0) == 0;

	errno = saved_errno;
	return has_worked;
}

void lock_allow_bias(void)
{
	membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
}

bool lock_can_fence_other_threads(void)
{
	return !race_detector_needs_annotations() && membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
}

void lock_fence_other_threads(void)
{
	uint64_t drained_ns;

	if (membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED))
		return;
	/*
	 * A seccomp filter has forbidden membarrier() since it was tested. Wait instead: no store
	 * stays in a core's store buffer for a millisecond.
	 */
	for (drained_ns = clock_now_ns() + NS_PER_MS; clock_now_ns() < drained_ns;)
		cpu_relax();
}

/*
 * After this, either is_owner_inside is visibly true, or the owner will see that its bias is
 * revoked.
 */
static void revoke_bias(struct lock *lock)
{
	atomic_store(&lock->active_owner, 0);
	lock_fence_other_threads();
}

static void consider_bias(struct lock *lock)
{
	uintptr_t self = lock_this_thread();

	lock->streak = lock->last_user == self ? lock->streak + 1 : 0;
	lock->last_user = self;
	if (lock->streak == STREAK_FOR_BIAS &&
	    (lock->biased_owner ? lock->biased_owner == self : lock_can_fence_other_threads())) {
		lock->biased_owner = self;
		lock->active_owner = self;
	}
}

bool lock_is_mine(struct lock *lock)
{
	return lock->holder == lock_this_thread() ||
	       (lock->biased_owner == lock_this_thread() && lock->is_owner_inside);
}

bool lock_try_as_non_owner(struct lock *lock)
{
	uintptr_t nobody = 0;

	if (lock_try_biased(lock))
		return true;
	if (lock->holder ||
	    !atomic_compare_exchange_strong(&lock->holder, &nobody, lock_this_thread()))
		return false;
	if (lock->active_owner)
		revoke_bias(lock);
	if (lock->is_owner_inside) {
		lock->holder = 0;
		return false;
	}
	if (lock->last_user != lock_this_thread())
		lock->last_user = 0;
	race_detector_ignore_begin(lock->is_hardware ? NULL : lock);
	lock->is_held_without_bias = true;
	return true;
}

bool lock_acquire_within(struct lock *lock, uint64_t limit_ns)
{
	struct caller_state caller;
	bool is_acquired = false;
	uint64_t start_ns;

	if (lock_is_mine(lock)) {
		lock->nesting++;
		return true;
	}
	if (likely(lock_try_as_non_owner(lock)))
		return true;
	caller = caller_state_save();
	start_ns = clock_now_ns();
	lock->waiters++;
	for (unsigned attempts = 0; !is_acquired && clock_now_ns() - start_ns < limit_ns;
	     attempts++) {
		spin_back_off(attempts);
		is_acquired = lock_try_as_non_owner(lock);
	}
	lock->waiters--;
	caller_state_restore(caller);
	return is_acquired;
}

void lock_acquire_as_non_owner(struct lock *lock)
{
	lock_acquire_within(lock, NEVER_NS);
}

NOINLINE bool lock_try_unbiased(struct lock *lock)
{
	if (lock_is_wanted(lock) || !lock_try_as_non_owner(lock))
		return false;
	consider_bias(lock);
	return true;
}

NOINLINE void lock_acquire_unbiased(struct lock *lock)
{
	lock_acquire_as_non_owner(lock);
	consider_bias(lock);
}
