#include "cli/seccomp.h"

#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/log.h"

static _Noreturn void try_single_copy(void)
{
	prctl(PR_SET_DUMPABLE, 0);
	process_vm_readv(getpid(), NULL, 0, NULL, 0, 0);
	process_vm_writev(getpid(), NULL, 0, NULL, 0, 0);
	_exit(0);
}

bool seccomp_kills_single_copy(void)
{
	const struct sigaction by_default = { .sa_handler = SIG_DFL };
	struct sigaction on_child;
	int status = 0;
	pid_t child;

	if (prctl(PR_GET_SECCOMP) != SECCOMP_MODE_FILTER)
		return false;
	/* With SIGCHLD ignored there would be no status to wait for. */
	sigaction(SIGCHLD, &by_default, &on_child);
	child = fork();
	if (child == 0)
		try_single_copy();
	if (child > 0)
		waitpid(child, &status, 0);
	sigaction(SIGCHLD, &on_child, NULL);
	return WIFSIGNALED(status);
}

void seccomp_explain_death(void)
{
	log_warn("the program died of SIGSYS; if a seccomp filter forbids process_vm_readv or "
		 "process_vm_writev, set VERBSIM_SINGLE_COPY=0, and have it allow membarrier and "
		 "sched_setattr or refuse them with an errno");
}
