/* Starting, talking to and reaping a test's other processes. */
#include "support/child.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/suite.h"
#include "support/waiting.h"

static void hang_up(void *object)
{
	struct child *child = object;

	shutdown(child->socket, SHUT_WR);
	if (child->pid) {
		if (!becomes_readable(child->socket, WAIT_LIMIT_MS))
			kill(child->pid, SIGKILL);
		waitpid(child->pid, NULL, 0);
	}
	close(child->socket);
}

struct child *child_fork(void (*body)(void *argument), void *argument)
{
	struct child *child = suite_alloc(sizeof(*child));
	int ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends), 0);
	(void)fflush(NULL);
	child->pid = fork();
	assert_true(child->pid >= 0);
	if (child->pid == 0) {
		suite_abort_on_failure();
		dup2(ends[1], STDIN_FILENO);
		close(ends[0]);
		body(argument);
		exit(0);
	}
	close(ends[1]);
	child->socket = ends[0];
	suite_defer(hang_up, child);
	return child;
}

static void become_shell(void *command)
{
	execl("/bin/sh", "sh", "-c", command, NULL);
	_exit(127);
}

struct child *child_run(const char *command)
{
	return child_fork(become_shell, (void *)command);
}

int child_wait(struct child *child)
{
	int status = 0;

	/* The socket hangs up as the child goes, so the wait need not spin until then. */
	assert_true(becomes_readable(child->socket, WAIT_LIMIT_MS));
	wait_until(waitpid(child->pid, &status, WNOHANG) == child->pid);
	child->pid = 0;
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void message_send(int socket, const void *message, size_t size)
{
	assert_int_equal(send(socket, message, size, MSG_NOSIGNAL), size);
}

void message_receive(int socket, void *message, size_t size)
{
	assert_true(becomes_readable(socket, WAIT_LIMIT_MS));
	assert_int_equal(read(socket, message, size), size);
}
