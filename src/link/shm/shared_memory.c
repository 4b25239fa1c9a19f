#include "link/shm/shared_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/files.h"

struct fd_message {
	struct msghdr header;
	struct iovec message;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void fd_message_init(struct fd_message *fd_message, void *message, size_t size)
{
	*fd_message = (struct fd_message){
		.header.msg_iov = &fd_message->message,
		.header.msg_iovlen = 1,
		.header.msg_control = fd_message->control,
		.header.msg_controllen = sizeof(fd_message->control),
		.message = { message, size },
	};
}

static int map(int fd, size_t size, void **memory)
{
	*memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (*memory == MAP_FAILED)
		return -errno;
	(void)madvise(*memory, size, MADV_DONTFORK);
	return 0;
}

int shared_memory_create(size_t size, void **memory)
{
	int err = files_check_size(size);
	int fd;

	if (err)
		return err;
	fd = memfd_create("verbsim-link", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd < 0)
		return -errno;
	if (ftruncate(fd, (off_t)size) ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		err = -errno;
	else
		err = map(fd, size, memory);
	if (!err)
		return fd;
	close(fd);
	return err;
}

int shared_memory_send(int socket, const void *message, size_t message_size, int fd)
{
	struct fd_message fd_message;
	struct cmsghdr *control = (struct cmsghdr *)fd_message.control;

	fd_message_init(&fd_message, (void *)message, message_size);
	control->cmsg_level = SOL_SOCKET;
	control->cmsg_type = SCM_RIGHTS;
	control->cmsg_len = CMSG_LEN(sizeof(fd));
	memcpy(CMSG_DATA(control), &fd, sizeof(fd));
	return sendmsg(socket, &fd_message.header, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

static int map_if_valid(int fd, size_t size, void **memory)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct stat status;

	if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &status) ||
	    status.st_size != (off_t)size)
		return -EPROTO;
	return map(fd, size, memory);
}

ssize_t shared_memory_receive_any(int socket, void *message, size_t message_size, size_t size,
				  void **memory)
{
	struct fd_message fd_message;
	const struct cmsghdr *control;
	ssize_t received;
	int err;
	int fd;

	*memory = NULL;
	fd_message_init(&fd_message, message, message_size);
	received = recvmsg(socket, &fd_message.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	if (received <= 0)
		return received ? -errno : -ECONNRESET;
	control = CMSG_FIRSTHDR(&fd_message.header);
	if (!control || control->cmsg_type != SCM_RIGHTS)
		return fd_message.header.msg_flags & MSG_CTRUNC ? -EMFILE : received;
	memcpy(&fd, CMSG_DATA(control), sizeof(fd));
	err = map_if_valid(fd, size, memory);
	close(fd);
	return err ? err : received;
}

int shared_memory_receive(int socket, void *message, size_t message_size, size_t size,
			  void **memory)
{
	ssize_t received = shared_memory_receive_any(socket, message, message_size, size, memory);

	if (received < 0)
		return (int)received;
	if (*memory && (size_t)received == message_size)
		return 0;
	if (*memory)
		munmap(*memory, size);
	return -EPROTO;
}
