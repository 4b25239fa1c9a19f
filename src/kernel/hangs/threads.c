#include "kernel/hangs/threads.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "engine/engine.h"
#include "util/caller_state.h"
#include "util/files.h"

enum {
	TEXT_SIZE = 128,
	ARGUMENT_COUNT = 4,
};

struct survey {
	bool (*is_poller)(pid_t thread);
	struct thread_states states;
};

/* The system call that a thread is blocked in. */
struct call {
	long number; /* -1 if there is none */
	unsigned long arguments[ARGUMENT_COUNT];
};

/* With no descriptors, poll() and select() are ways to sleep. */
static bool polls_descriptors(const struct call *call)
{
	switch (call->number) {
#ifdef SYS_poll
	case SYS_epoll_wait:
#endif
	case SYS_epoll_pwait:
		return true;
#ifdef SYS_poll
	case SYS_poll:
#endif
	case SYS_ppoll:
		return call->arguments[1];
#ifdef SYS_poll
	case SYS_select:
#endif
	case SYS_pselect6:
		return call->arguments[0];
	default:
		return false;
	}
}

/* Sleeping, and reading what a person types, are not waits for another thread or process. */
static bool awaits_others(const struct call *call)
{
	switch (call->number) {
	case SYS_read:
		return call->arguments[0] != STDIN_FILENO;
	case SYS_futex:
		return !call->arguments[3]; /* the timeout */
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_accept:
	case SYS_accept4:
	case SYS_wait4:
		return true;
	default:
		return polls_descriptors(call);
	}
}

static struct call call_of(int tasks, pid_t thread)
{
	char text[TEXT_SIZE] = "";
	char path[TEXT_SIZE];
	struct call call;
	char *rest;

	(void)snprintf(path, sizeof(path), "%d/syscall", thread);
	files_read(tasks, path, text, sizeof(text) - 1);
	call.number = strtol(text, &rest, 10);
	if (rest == text || thread == gettid())
		call.number = -1;
	for (size_t i = 0; i < ARGUMENT_COUNT; i++)
		call.arguments[i] = strtoul(rest, &rest, 16);
	return call;
}

static int look_at_thread(int tasks, const char *name, void *context)
{
	pid_t thread = (pid_t)strtol(name, NULL, 10);
	struct survey *survey = context;
	struct thread_states *states = &survey->states;
	struct call call;

	if (thread == engine_thread_id() || survey->is_poller(thread))
		return 0;
	call = call_of(tasks, thread);
	states->are_all_waiting &= awaits_others(&call);
	states->one_polls_descriptors |= polls_descriptors(&call);
	if (call.number == SYS_read && states->reader_count < THREADS_READER_LIMIT)
		states->read_fds[states->reader_count++] = (int)call.arguments[0];
	return 0;
}

struct thread_states threads_look(bool (*is_poller)(pid_t thread))
{
	struct caller_state caller = caller_state_save();
	struct survey survey = { is_poller, { .are_all_waiting = true } };

	if (files_visit(AT_FDCWD, "/proc/self/task", look_at_thread, &survey))
		survey.states = (struct thread_states){ 0 };
	caller_state_restore(caller);
	return survey.states;
}
