#include "cli/children.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/seccomp.h"
#include "util/clock.h"

#define NAME_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

/* The signal state that verbsim was started with, which each program must inherit. */
static struct {
	sigset_t mask;
	struct sigaction on_child;
} original;

static int signals = -1;

static bool take_over_signals(void)
{
	/* With SIGCHLD ignored there would be no status to wait for. */
	const struct sigaction by_default = { .sa_handler = SIG_DFL };
	sigset_t all;

	if (signals >= 0)
		return true;
	sigfillset(&all);
	signals = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
	if (signals < 0)
		return false;
	sigaction(SIGCHLD, &by_default, &original.on_child);
	sigprocmask(SIG_BLOCK, &all, &original.mask);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	return true;
}

pid_t children_fork(void)
{
	pid_t parent = getpid();
	pid_t child = take_over_signals() ? fork() : -1;

	if (child < 0)
		log_warn("cannot start a process: %s%s", strerror(errno), log_advice(errno));
	if (child)
		return child;
	/* SIGKILL cannot be forwarded. The program's own children do not inherit this setting. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(EXIT_OWN_FAILURE);
	sigaction(SIGCHLD, &original.on_child, NULL);
	sigprocmask(SIG_SETMASK, &original.mask, NULL);
	return 0;
}

static const char *advise_on_missing(const char *name)
{
	size_t length = strspn(name, NAME_BYTES);

	if (length && name[length] == '=' && !strpbrk(name, " \t"))
		return "; to set a variable, put `env` in front of it, or set it before `verbsim`";
	if (strpbrk(name, " \t|;&<>$*"))
		return "; verbsim starts no shell, so put `sh -c` in front of a command line in "
		       "quotes";
	if (!strchr(name, '/') && access(name, X_OK) == 0)
		return "; put ./ in front of a program in this directory";
	return "";
}

_Noreturn void children_exec(char *const *program)
{
	int error;

	execvp(program[0], program);
	error = errno;
	log_warn("cannot run '%s': %s%s", program[0],
		 error == ENOENT && !strchr(program[0], '/') ? "command not found"
							     : strerror(error),
		 error == ENOENT ? advise_on_missing(program[0]) : "");
	_exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}

void children_wait(struct inbox *inbox, struct pollfd *fds, size_t fd_count, uint64_t deadline_ns,
		   struct signalfd_siginfo *signal)
{
	struct pollfd all[2 + CHILDREN_FD_LIMIT] = { { signals, POLLIN, 0 },
						     { inbox ? inbox->socket : -1, POLLIN, 0 } };
	uint64_t now_ns = clock_now_ns();
	const struct timespec limit = timespec_from_ns(MAX_OF(deadline_ns, now_ns) - now_ns);

	for (size_t i = 0; i < fd_count; i++)
		all[2 + i] = fds[i];
	ppoll(all, 2 + fd_count, deadline_ns == NEVER_NS ? NULL : &limit, NULL);
	for (size_t i = 0; i < fd_count; i++)
		fds[i] = all[2 + i];
	if (inbox)
		inbox_read(inbox);
	if (read(signals, signal, sizeof(*signal)) != sizeof(*signal))
		signal->ssi_signo = 0;
}

int children_exit_status(const char *name, int status)
{
	int number = WTERMSIG(status);

	if (WIFEXITED(status))
		return WEXITSTATUS(status);
	/* Shells keep quiet about SIGINT and SIGPIPE too. */
	if (number == SIGSYS)
		seccomp_explain_death();
	else if (number != SIGINT && number != SIGPIPE)
		log_warn("%s was killed by signal %d (SIG%s, %s)%s", name, number,
			 sigabbrev_np(number) ? sigabbrev_np(number) : "RT", strsignal(number),
			 WCOREDUMP(status) ? ", and dumped core" : "");
	return EXIT_BY_SIGNAL + number;
}

void children_raise_on_self(int number)
{
	sigset_t one;

	sigemptyset(&one);
	sigaddset(&one, number);
	raise(number);
	sigprocmask(SIG_UNBLOCK, &one, NULL);
	sigprocmask(SIG_BLOCK, &one, NULL);
}

void children_die_of_interrupt(void)
{
	(void)signal(SIGINT, SIG_DFL);
	children_raise_on_self(SIGINT);
}
