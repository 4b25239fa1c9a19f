#include "rundir/messages.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "rundir/state.h"
#include "util/bits.h"
#include "util/caller_state.h"

#define SOCKET_FORMAT "runs/%s/command"

enum {
	ANSWER_WAIT_LIMIT_MS = 20000
};

static int open_socket(void)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	return fd < 0 ? -errno : fd;
}

int run_messages_listen(const struct fabric_config *fabric)
{
	int fd = open_socket();
	int err = fd < 0 ? fd : state_bind(fabric, fd, SOCKET_FORMAT, fabric->run_name);

	if (!err && listen(fd, SOMAXCONN))
		err = -errno;
	if (err && fd >= 0)
		close(fd);
	return err ? err : fd;
}

pid_t run_messages_command(const struct fabric_config *fabric)
{
	struct caller_state caller = caller_state_save();
	struct ucred command = { 0 };
	socklen_t size = sizeof(command);
	int fd = open_socket();

	if (fd >= 0) {
		if (!state_connect(fabric, fd, SOCKET_FORMAT, fabric->run_name))
			getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &command, &size);
		close(fd);
	}
	caller_state_restore(caller);
	return command.pid;
}

/* Returns the connection, or a negative number. */
static int send_message(const struct fabric_config *fabric, char kind, const char *text)
{
	struct iovec parts[] = { { &kind, 1 },
				 { (void *)text, strnlen(text, RUN_MESSAGE_LIMIT - 2) } };
	const struct msghdr message = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };
	int fd = open_socket();

	if (fd < 0 || (!state_connect(fabric, fd, SOCKET_FORMAT, fabric->run_name) &&
		       sendmsg(fd, &message, MSG_NOSIGNAL) > 0))
		return fd;
	close(fd);
	return -1;
}

void run_message_tell(const struct fabric_config *fabric, enum run_message_kind kind,
		      const char *text)
{
	struct caller_state caller = caller_state_save();
	int fd = send_message(fabric, (char)kind, text);

	if (fd >= 0)
		close(fd);
	caller_state_restore(caller);
}

/* An answer includes its NUL, so that an empty one differs from the connection's end. */
static char *receive_answer(int fd)
{
	struct pollfd readable = { fd, POLLIN, 0 };
	char *answer = calloc(RUN_MESSAGE_LIMIT + 1, 1);

	while (poll(&readable, 1, ANSWER_WAIT_LIMIT_MS) < 0 && errno == EINTR)
		continue;
	if (answer && recv(fd, answer, RUN_MESSAGE_LIMIT, 0) > 0)
		return answer;
	free(answer);
	return NULL;
}

char *run_message_ask(const struct fabric_config *fabric, enum run_message_kind kind,
		      const char *text)
{
	struct caller_state caller = caller_state_save();
	int fd = send_message(fabric, (char)kind, text);
	char *answer = fd < 0 ? NULL : receive_answer(fd);

	if (fd >= 0)
		close(fd);
	caller_state_restore(caller);
	return answer;
}
