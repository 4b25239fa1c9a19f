#include "cli/supervisor.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/seccomp.h"

/* The signal state that verbsim was started with, which each program must inherit. */
static struct {
	bool is_saved;
	sigset_t mask;
	struct sigaction on_child;
} original;

static void take_over_signals(const sigset_t *all)
{
	/* With SIGCHLD ignored there would be no status to wait for. */
	const struct sigaction by_default = { .sa_handler = SIG_DFL };

	if (original.is_saved)
		return;
	sigaction(SIGCHLD, &by_default, &original.on_child);
	sigprocmask(SIG_BLOCK, all, &original.mask);
	original.is_saved = true;
}

static _Noreturn void exec_program(char *const *program, pid_t supervisor)
{
	int error;

	/*
	 * SIGKILL cannot be forwarded, so have the program killed when the supervisor dies. The
	 * program's own children do not inherit this setting.
	 */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != supervisor)
		_exit(EXIT_OWN_FAILURE);
	sigaction(SIGCHLD, &original.on_child, NULL);
	sigprocmask(SIG_SETMASK, &original.mask, NULL);
	execvp(program[0], program);
	error = errno;
	log_warn("cannot run '%s': %s", program[0],
		 error == ENOENT && !strchr(program[0], '/') ? "command not found"
							     : strerror(error));
	_exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}

static bool is_job_stop(int number)
{
	return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/*
 * Whether the child got the same signal from the terminal, so that it must not be forwarded. A
 * terminal signals the whole process group, except that a hang-up goes only to the session leader.
 */
static bool terminal_told_child(const siginfo_t *signal, pid_t child)
{
	int number = signal->si_signo;

	if (signal->si_code != SI_KERNEL || getpgid(child) != getpgrp())
		return false;
	if (number == SIGHUP || number == SIGCONT)
		return getsid(0) != getpid();
	return number == SIGINT || number == SIGQUIT || number == SIGWINCH || is_job_stop(number);
}

/*
 * Delivers the signal to this process. The shell sees only the supervisor, so a signal that has
 * stopped or killed the program must do the same to the supervisor.
 */
static void raise_on_self(int number)
{
	sigset_t one;

	sigemptyset(&one);
	sigaddset(&one, number);
	raise(number);
	sigprocmask(SIG_UNBLOCK, &one, NULL);
	sigprocmask(SIG_BLOCK, &one, NULL);
}

struct watch {
	pid_t child;
	bool was_asked_to_stop;
	bool has_had_interrupt;
	bool has_ended;
	struct outcome outcome;
};

static void note_status(struct watch *watch, int status)
{
	if (!WIFSTOPPED(status)) {
		if (WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS)
			seccomp_explain_death();
		watch->has_ended = true;
		watch->outcome.was_interrupted = WIFSIGNALED(status) &&
						 WTERMSIG(status) == SIGINT &&
						 watch->has_had_interrupt;
		watch->outcome.exit_status =
			WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_BY_SIGNAL + WTERMSIG(status);
	} else if (is_job_stop(WSTOPSIG(status)) || watch->was_asked_to_stop) {
		/*
		 * Stop too, except after a SIGSTOP sent directly to the program: its sender would
		 * continue only the program.
		 */
		raise_on_self(is_job_stop(WSTOPSIG(status)) ? WSTOPSIG(status) : SIGTSTP);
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

struct outcome supervise(char *const *program)
{
	struct watch watch = { 0 };
	pid_t self = getpid();
	siginfo_t signal;
	sigset_t all;

	sigfillset(&all);
	take_over_signals(&all);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	watch.child = fork();
	if (watch.child == 0)
		exec_program(program, self);
	if (watch.child < 0) {
		log_warn("cannot start '%s': %s", program[0], strerror(errno));
		return (struct outcome){ .exit_status = EXIT_OWN_FAILURE };
	}
	while (!watch.has_ended) {
		if (sigwaitinfo(&all, &signal) < 0)
			continue;
		watch.has_had_interrupt |= signal.si_signo == SIGINT;
		if (signal.si_signo == SIGCHLD)
			reap(&watch);
		else if (!terminal_told_child(&signal, watch.child))
			kill(watch.child, signal.si_signo);
		watch.was_asked_to_stop |= is_job_stop(signal.si_signo);
	}
	return watch.outcome;
}

void supervisor_die_of_interrupt(void)
{
	(void)signal(SIGINT, SIG_DFL);
	raise_on_self(SIGINT);
}
