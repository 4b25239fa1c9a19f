/*
 * Calls that set a signal's handler. Once the process has opened an adapter, each handler is called
 * through on_signal(), which defers it while the thread is in the engine (engine/signals.h).
 * Queries still return the program's own handler.
 */
#include "engine/signals.h"

#include "preload/wrapper.h"

struct handler {
	_Atomic(sighandler_t) function;
	atomic_int flags;
};

static struct handler handlers[NSIG];

static void intercept(int number);

static void on_signal(int number, siginfo_t *info, void *context)
{
	void (*function)(int, siginfo_t *, void *) = (void *)handlers[number].function;

	if (info && signals_defer(info)) {
		/* SA_RESETHAND has removed the handler, but it has yet to run: install it again. */
		if (handlers[number].flags & SA_RESETHAND)
			intercept(number);
		return;
	}
	thread_signals.handlers_running++;
	/* A handler without SA_SIGINFO ignores the extra arguments. */
	function(number, info, context);
	thread_signals.handlers_running--;
}

static bool is_ours(sighandler_t function)
{
	return (void *)function == (void *)on_signal;
}

/* A synchronous signal cannot be deferred: returning would only raise it again. */
static bool can_wait(int number)
{
	return number > 0 && number < NSIG && number != SIGSEGV && number != SIGBUS &&
	       number != SIGFPE && number != SIGILL && number != SIGTRAP && number != SIGSYS &&
	       number != SIGABRT;
}

static bool needs_ours(int number, sighandler_t function)
{
	return can_wait(number) && function != SIG_DFL && function != SIG_IGN &&
	       function != SIG_HOLD && !is_ours(function) && process_owns_files();
}

static void put_ours_in(struct sigaction *action)
{
	action->sa_sigaction = on_signal;
	action->sa_flags |= SA_SIGINFO;
}

/* Installs on_signal(), and keeps the signal's mask and flags. */
static void intercept(int number)
{
	int saved_errno = errno;
	struct sigaction action;

	if (!NEXT(sigaction)(number, NULL, &action)) {
		put_ours_in(&action);
		NEXT(sigaction)(number, &action, NULL);
	}
	errno = saved_errno;
}

int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	struct handler *handler = &handlers[can_wait(number) ? number : 0];
	sighandler_t old_function = handler->function;
	int old_flags = handler->flags;
	struct sigaction ours;
	int result;

	if (action && needs_ours(number, action->sa_handler)) {
		handler->function = action->sa_handler;
		handler->flags = action->sa_flags;
		ours = *action;
		put_ours_in(&ours);
		action = &ours;
	} else if (action && can_wait(number) && !is_ours(action->sa_handler) &&
		   process_owns_files()) {
		handler->flags &= ~SA_RESETHAND;
	}
	result = NEXT(sigaction)(number, action, old);
	/*
	 * Hide the SA_SIGINFO that we added. It stays set even after SA_RESETHAND resets the
	 * handler.
	 */
	if (!result && old && (is_ours(old->sa_handler) || (old_flags & SA_RESETHAND)))
		old->sa_flags &= ~SA_SIGINFO | old_flags;
	if (!result && old && is_ours(old->sa_handler))
		old->sa_handler = old_function;
	return result;
}
ALIAS(__sigaction, sigaction);

/*
 * signal() and its variants choose their own flags, and call sigaction() inside libc, bypassing the
 * wrapper. So let libc install the handler, and then install it again through the wrapper.
 */
static sighandler_t set_by(sighandler_t (*next)(int, sighandler_t), int number,
			   sighandler_t function)
{
	sighandler_t old = next(number, function);
	struct sigaction action;

	if (is_ours(old))
		old = handlers[number].function;
	if (old != SIG_ERR && needs_ours(number, function) &&
	    !NEXT(sigaction)(number, NULL, &action))
		sigaction(number, &action, NULL);
	return old;
}

sighandler_t signal(int number, sighandler_t function)
{
	return set_by(NEXT(signal), number, function);
}
ALIAS(bsd_signal, signal);
ALIAS(ssignal, signal);

sighandler_t sysv_signal(int number, sighandler_t function)
{
	return set_by(NEXT(sysv_signal), number, function);
}
ALIAS(__sysv_signal, sysv_signal);

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
sighandler_t sigset(int number, sighandler_t function)
{
	return set_by(NEXT(sigset), number, function);
}
