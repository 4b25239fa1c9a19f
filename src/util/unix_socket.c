#include "util/unix_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "util/system_call.h"

struct call {
	long number;
	int socket;
	int directory;
	struct sockaddr_un address;
	long result;
};

__attribute__((no_sanitize("address", "thread"))) static int call_from_directory(void *argument)
{
	struct call *call = argument;

	call->result = system_call(SYS_fchdir, call->directory);
	if (!call->result)
		call->result = system_call(call->number, call->socket, (long)&call->address,
					   sizeof(call->address));
	return 0;
}

/* Makes the call in a temporary thread that has its own working directory, and waits for it. */
static int call_in_thread(struct call *call)
{
	alignas(16) char stack[1024];
	sigset_t all;
	sigset_t before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	if (clone(call_from_directory, stack + sizeof(stack),
		  CLONE_VM | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_VFORK, call) < 0)
		call->result = -errno;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	errno = (int)-call->result;
	return call->result ? -1 : 0;
}

static int call_at(struct call call, const char *name)
{
	char *path = call.address.sun_path;
	size_t room = sizeof(call.address.sun_path);
	int length = snprintf(path, room, "/proc/thread-self/fd/%d/", call.directory);

	call.address.sun_family = AF_UNIX;
	/* After chroot(), there may be no /proc. */
	if (faccessat(AT_FDCWD, path, F_OK, AT_EACCESS)) {
		(void)snprintf(path, room, "%s", name);
		return call_in_thread(&call);
	}
	(void)snprintf(path + length, room - length, "%s", name);
	return call.number == SYS_bind
		       ? bind(call.socket, (struct sockaddr *)&call.address, sizeof(call.address))
		       : connect(call.socket, (struct sockaddr *)&call.address,
				 sizeof(call.address));
}

int unix_socket_bind_at(int socket, int directory, const char *name)
{
	return call_at(
		(struct call){ .number = SYS_bind, .socket = socket, .directory = directory },
		name);
}

int unix_socket_connect_at(int socket, int directory, const char *name)
{
	return call_at(
		(struct call){ .number = SYS_connect, .socket = socket, .directory = directory },
		name);
}
