/* Starting the command's child processes, and waiting for what concerns them. */
#pragma once

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "cli/inbox.h"

enum {
	CHILDREN_FD_LIMIT = 4
};

/*
 * Blocks all signals, which stay blocked so that none interrupts the run's cleanup, and adopts the
 * children's orphans. Then forks. The child has the caller's own signal settings again, and dies
 * with this process. Returns as fork() does, with a warning if it fails.
 */
pid_t children_fork(void);

/* Runs the program, or exits with advice and the status that env(1) would have. */
_Noreturn void children_exec(char *const *program);

/*
 * Serves the inbox, which may be NULL, until a signal comes, one of `fds` is ready, a message has
 * come or the deadline passes. signal->ssi_signo is 0 unless there was a signal.
 */
void children_wait(struct inbox *inbox, struct pollfd *fds, size_t fd_count, uint64_t deadline_ns,
		   struct signalfd_siginfo *signal);

/* The exit status for a status of waitpid(). If a signal killed `name`, says so. */
int children_exit_status(const char *name, int status);

/*
 * Delivers the signal to this process. The shell sees only this process, so a signal that has
 * stopped or killed the program must do the same to it.
 */
void children_raise_on_self(int number);

/*
 * Dies of SIGINT. A shell abandons its loop or script only if Ctrl-C has killed the command that it
 * is waiting for.
 */
void children_die_of_interrupt(void);

static inline bool is_job_stop(int number)
{
	return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}
