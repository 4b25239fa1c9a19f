/*
 * Protects a program's thread while verbsim makes system calls on it: errno is preserved, and a
 * pending pthread_cancel() cannot take effect while verbsim holds a lock.
 */
#pragma once

#include <errno.h>
#include <pthread.h>

struct caller_state {
	int error_number;
	int cancel_state;
};

static inline struct caller_state caller_state_save(void)
{
	struct caller_state state = { .error_number = errno };

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state.cancel_state);
	return state;
}

static inline void caller_state_restore(struct caller_state state)
{
	pthread_setcancelstate(state.cancel_state, NULL);
	errno = state.error_number;
}
