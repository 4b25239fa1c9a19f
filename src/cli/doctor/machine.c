#include "cli/doctor/machine.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "config/run_config.h"
#include "rundir/location.h"
#include "util/files.h"

#define ROW "  %-16s"

enum {
	/* With fewer, a process cannot talk to a few hundred others. */
	AMPLE_DESCRIPTORS = 1024,
	WANTED_SOCKET_BUFFER = 4 << 20,
};

static uint64_t read_number(const char *path)
{
	char text[32] = "";

	files_read(AT_FDCWD, path, text, sizeof(text) - 1);
	return strtoull(text, NULL, 10);
}

static _Noreturn void read_from(pid_t parent)
{
	static char byte;
	const struct iovec place = { &byte, 1 };

	prctl(PR_SET_DUMPABLE, 0); /* a seccomp filter may kill this process */
	_exit(process_vm_readv(parent, &place, 1, &place, 1, 0) == 1 ? 0 : 1);
}

/* Lets a child try it, with the permission that a run's processes give (link/shm/ptracer.h). */
static bool can_copy_directly(void)
{
	int status = 1;
	pid_t reader;

	prctl(PR_SET_PTRACER, getpid());
	reader = fork();
	if (reader == 0)
		read_from(getppid());
	if (reader > 0)
		waitpid(reader, &status, 0);
	prctl(PR_SET_PTRACER, 0);
	return status == 0;
}

static void print_direct_copies(void)
{
	uint64_t scope = read_number("/proc/sys/kernel/yama/ptrace_scope");

	printf(ROW, "Direct copies");
	if (!run_config_allows_single_copy())
		printf("off, by VERBSIM_SINGLE_COPY=0");
	else if (can_copy_directly()) {
		puts(scope ? "allowed between the processes of one run"
			   : "allowed between processes");
		return;
	} else if (scope)
		printf("refused, since kernel.yama.ptrace_scope is %" PRIu64, scope);
	else
		printf("refused, by a seccomp filter or a security module");
	printf(";\n" ROW "everything works, but large transfers are copied twice\n", "");
}

static void print_descriptors(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	printf(ROW "%ju, and `ulimit -n` can give %ju; each peer process takes one%s\n",
	       "Descriptors", (uintmax_t)limit.rlim_cur, (uintmax_t)limit.rlim_max,
	       limit.rlim_cur < AMPLE_DESCRIPTORS ? ", so raise it for large jobs" : "");
}

static void print_socket_buffers(void)
{
	uint64_t most = read_number("/proc/sys/net/core/rmem_max");

	printf(ROW, "Socket buffers");
	if (!most)
		puts("their limit cannot be read here; only --link udp needs them");
	else if (most >= WANTED_SOCKET_BUFFER)
		printf("up to %" PRIu64 " KiB, which is enough for --link udp\n", most >> 10);
	else
		printf("up to %" PRIu64 " KiB; --link udp is faster after\n" ROW
		       "sysctl -w net.core.rmem_max=%d\n",
		       most >> 10, "", WANTED_SOCKET_BUFFER);
}

void doctor_print_machine(void)
{
	struct user_error user_error;
	char fabrics[PATH_MAX];
	cpu_set_t cores;

	puts("This machine:");
	if (sched_getaffinity(0, sizeof(cores), &cores) == 0)
		printf(ROW "%d\n", "Cores", CPU_COUNT(&cores));
	print_direct_copies();
	print_descriptors();
	print_socket_buffers();
	printf(ROW "%s\n", "Fabrics",
	       location_of_user(fabrics, &user_error) ? user_error.text : fabrics);
}
