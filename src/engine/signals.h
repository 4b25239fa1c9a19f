/*
 * A signal that interrupts the engine waits until the engine is done, as it would for a system
 * call. Its handler may then call any verb, and wait for the result, or leave by exit() or
 * siglongjmp().
 */
#pragma once

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "util/bits.h"

struct thread_signals {
	unsigned holds;
	unsigned deferred_count;
	uint32_t standard_deferred; /* a bit for each signal that Linux would not queue twice */
	unsigned handlers_running;  /* too high after a handler has left by siglongjmp() */
};

extern _Thread_local volatile struct thread_signals thread_signals
	__attribute__((tls_model("initial-exec")));

/*
 * Call at the start of a handler. If it returns true, the handler must return at once, and the
 * signal is raised again after the thread's last signals_release().
 */
bool signals_defer(const siginfo_t *info);

void signals_raise_deferred(void);

/* In a forked child, which starts with no signal pending. */
void signals_forget_deferred(void);

static inline void signals_hold(void)
{
	thread_signals.holds++;
	atomic_signal_fence(memory_order_seq_cst);
}

static inline void signals_release(void)
{
	atomic_signal_fence(memory_order_seq_cst);
	thread_signals.holds--;
	if (unlikely(thread_signals.deferred_count) && !thread_signals.holds)
		signals_raise_deferred();
}
