/*
 * Usage: forbid EPERM|ENOSYS|kill CALL[,CALL...] COMMAND [ARG...]
 *
 * Runs a command under a seccomp filter that answers those system calls in that way.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pair/must.h"
#include "util/bits.h"

struct choice {
	const char *name;
	uint32_t value;
};

static const struct choice answers[] = {
	{ "EPERM", SECCOMP_RET_ERRNO | EPERM },
	{ "ENOSYS", SECCOMP_RET_ERRNO | ENOSYS },
	{ "kill", SECCOMP_RET_KILL_PROCESS },
	{ 0 },
};

static const struct choice calls[] = {
	{ "process_vm_readv", SYS_process_vm_readv },
	{ "process_vm_writev", SYS_process_vm_writev },
	{ "membarrier", SYS_membarrier },
	{ "sched_setattr", SYS_sched_setattr },
	{ "unshare", SYS_unshare },
	{ "setns", SYS_setns },
	{ 0 },
};

static uint32_t choose(const struct choice *choice, const char *name)
{
	for (; choice->name; choice++)
		if (strcmp(choice->name, name) == 0)
			return choice->value;
	errx(EXIT_FAILURE, "'%s' is unknown", name);
}

static void forbid(uint32_t call, uint32_t answer)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, answer),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog filter = { ARRAY_SIZE(steps), steps };

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
		err(EXIT_FAILURE, "seccomp");
}

int main(int argc, char **argv)
{
	if (argc < 4)
		errx(EXIT_FAILURE, "usage: forbid ANSWER CALL[,CALL...] COMMAND [ARG...]");
	for (char *rest = argv[2]; rest;)
		forbid(choose(calls, strsep(&rest, ",")), choose(answers, argv[1]));
	execvp(argv[3], argv + 3);
	err(EXIT_FAILURE, "%s", argv[3]);
}
