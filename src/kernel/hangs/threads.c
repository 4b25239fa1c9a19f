#include "kernel/hangs/threads.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "engine/engine.h"
#include "kernel/event_file.h"
#include "util/caller_state.h"
#include "util/files.h"

enum {
	TEXT_SIZE = 64
};

struct survey {
	bool (*is_poller)(pid_t thread);
	struct thread_states states;
};

static bool polls_descriptors(long call)
{
#ifdef SYS_poll
	if (call == SYS_poll || call == SYS_epoll_wait)
		return true;
#endif
	return call == SYS_ppoll || call == SYS_epoll_pwait;
}

/* Sleeping, and reading what a person types, are not waits for another process. */
static bool awaits_others(long call, long first_argument)
{
	return (call == SYS_read && first_argument != STDIN_FILENO) || call == SYS_recvfrom ||
	       call == SYS_recvmsg || call == SYS_accept || call == SYS_accept4 ||
	       call == SYS_futex || call == SYS_wait4 || polls_descriptors(call);
}

/* The file has the number of the system call that the thread is blocked in, and its arguments. */
static int look_at_thread(int tasks, const char *name, void *context)
{
	pid_t thread = (pid_t)strtol(name, NULL, 10);
	struct survey *survey = context;
	char text[TEXT_SIZE] = "";
	char path[TEXT_SIZE];
	long argument;
	char *rest;
	long call;

	if (thread == engine_thread_id() || survey->is_poller(thread))
		return 0;
	(void)snprintf(path, sizeof(path), "%d/syscall", thread);
	files_read(tasks, path, text, sizeof(text) - 1);
	call = strtol(text, &rest, 10);
	argument = (long)strtoul(rest, NULL, 16);
	if (rest == text || thread == gettid())
		call = -1;
	survey->states.are_all_waiting &= awaits_others(call, argument);
	survey->states.one_polls_descriptors |= polls_descriptors(call);
	survey->states.one_reads_events |= call == SYS_read && event_file_is_channel((int)argument);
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
