#include "observe/capture.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "rundir/state.h"
#include "util/log.h"
#include "util/memcheck.h"
#include "util/private_fd.h"

enum {
	/* Waiting loses no packet to a slow disk, but the program must not wait for ever. */
	SEND_TIMEOUT_S = 5
};

static int open_socket(const struct fabric_config *fabric, bool is_recorder)
{
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | (is_recorder ? SOCK_NONBLOCK : 0), 0);
	int err;

	if (fd < 0)
		return -errno;
	err = (is_recorder ? state_bind : state_connect)(fabric, fd, "runs/%s/capture",
							 fabric->run_name);
	if (err)
		close(fd);
	return err ? err : fd;
}

int capture_listen(const struct fabric_config *fabric)
{
	return open_socket(fabric, true);
}

/* Warns that capturing has ended, unless the recorder has exited: it reports its own errors. */
static void report_end(int error)
{
	if (error == EAGAIN)
		log_warn("the --pcap file has taken nothing for %d s; it will lack the rest of "
			 "process "
			 "%d's packets",
			 SEND_TIMEOUT_S, getpid());
	else if (error != ECONNREFUSED && error != ENOTCONN && error != EPIPE && error != ENOENT)
		log_warn("the --pcap file will lack packets of process %d: %s", getpid(),
			 strerror(error));
}

struct capture *capture_open(const struct fabric_config *fabric)
{
	const struct timeval send_timeout = { .tv_sec = SEND_TIMEOUT_S };
	struct capture *capture;
	int fd;

	if (!fabric->capture_id)
		return NULL;
	capture = calloc(1, sizeof(*capture));
	fd = capture ? open_socket(fabric, false) : -ENOMEM;
	if (fd < 0) {
		report_end(-fd);
		free(capture);
		return NULL;
	}
	(void)setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &send_timeout, sizeof(send_timeout));
	capture->socket = private_fd_adopt(fd);
	return capture;
}

void capture_close(struct capture *capture)
{
	if (capture)
		private_fd_close(capture->socket);
	free(capture);
}

void capture_submit(struct capture *capture, struct iovec *parts, unsigned count)
{
	const struct msghdr message = { .msg_iov = parts, .msg_iovlen = count };
	int saved_errno = errno;
	long result;

	if (capture->has_ended)
		return;
	memcheck_disable_errors();
	/* Not sendmsg(), which is a cancellation point. */
	do
		result = syscall(SYS_sendmsg, capture->socket, &message, MSG_NOSIGNAL);
	while (result < 0 && errno == EINTR);
	memcheck_enable_errors();
	if (result < 0) {
		capture->has_ended = true;
		report_end(errno);
	}
	errno = saved_errno;
}
