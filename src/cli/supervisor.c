#include "cli/supervisor.h"

#include <sys/wait.h>
#include <unistd.h>

#include "cli/children.h"
#include "cli/commands.h"
#include "util/clock.h"

struct watch {
	pid_t child;
	bool was_asked_to_stop;
	bool has_had_interrupt;
	bool has_ended;
	struct outcome outcome;
};

/*
 * Whether the child got the same signal from the terminal, so that it must not be forwarded. A
 * terminal signals the whole process group, except that a hang-up goes only to the session leader.
 */
static bool terminal_told_child(const struct signalfd_siginfo *signal, pid_t child)
{
	int number = (int)signal->ssi_signo;

	if (signal->ssi_code != SI_KERNEL || getpgid(child) != getpgrp())
		return false;
	if (number == SIGHUP || number == SIGCONT)
		return getsid(0) != getpid();
	return number == SIGINT || number == SIGQUIT || number == SIGWINCH || is_job_stop(number);
}

static void note_status(struct watch *watch, int status)
{
	if (!WIFSTOPPED(status)) {
		watch->has_ended = true;
		watch->outcome.was_interrupted = WIFSIGNALED(status) &&
						 WTERMSIG(status) == SIGINT &&
						 watch->has_had_interrupt;
		watch->outcome.exit_status = children_exit_status("the program", status);
	} else if (is_job_stop(WSTOPSIG(status)) || watch->was_asked_to_stop) {
		/*
		 * Stop too, except after a SIGSTOP sent directly to the program: its sender would
		 * continue only the program.
		 */
		children_raise_on_self(is_job_stop(WSTOPSIG(status)) ? WSTOPSIG(status) : SIGTSTP);
		watch->was_asked_to_stop = false;
	}
}

/* As a subreaper, the supervisor also inherits orphans, and so learns whether any are left. */
static void reap(struct watch *watch)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0)
		if (pid == watch->child)
			note_status(watch, status);
	watch->outcome.has_survivors = pid == 0;
}

struct outcome supervise_program(const struct run_options *options, struct inbox *inbox)
{
	struct watch watch = { .child = children_fork() };
	uint64_t deadline_ns = run_deadline_ns(options);
	struct signalfd_siginfo signal;

	if (watch.child == 0)
		children_exec(options->program);
	if (watch.child < 0)
		return (struct outcome){ .exit_status = EXIT_OWN_FAILURE };
	while (!watch.has_ended) {
		int number;

		if (clock_now_ns() >= deadline_ns)
			return (struct outcome){ .exit_status = run_time_out(options) };
		children_wait(inbox, NULL, 0, deadline_ns, &signal);
		number = (int)signal.ssi_signo;
		watch.has_had_interrupt |= number == SIGINT;
		if (number == SIGCHLD)
			reap(&watch);
		else if (number && !terminal_told_child(&signal, watch.child))
			kill(watch.child, number);
		watch.was_asked_to_stop |= is_job_stop(number);
	}
	return watch.outcome;
}
