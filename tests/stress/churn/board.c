#include "board.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pair/must.h"
#include "util/files.h"

struct board *board;

void board_map(void)
{
	int fd = open("board", O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	if (fd < 0 || ftruncate(fd, sizeof(*board)))
		err(EXIT_FAILURE, "cannot make the board");
	board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd,
		     0);
	if (board == MAP_FAILED)
		err(EXIT_FAILURE, "cannot map the board");
	close(fd);
}

const char *host_address(unsigned host)
{
	static const char *const addresses[HOST_COUNT] = { "127.0.0.2", "127.0.0.3", "127.0.0.4" };

	return addresses[host];
}

void nap(uint64_t ns)
{
	struct timespec length = timespec_from_ns(ns);

	nanosleep(&length, NULL);
}

int watch_process(pid_t pid)
{
	int fd = (int)syscall(SYS_pidfd_open, pid, 0);

	/* Some kernels return the other errors for a process that is just being reaped. */
	if (fd < 0 && errno != ESRCH && errno != EINVAL && errno != ENOENT)
		err(EXIT_FAILURE, "pidfd_open");
	return fd;
}

static int add_starvation(int tasks, const char *thread, void *total_ns)
{
	char path[PATH_MAX];
	char text[128] = "";
	const char *second_field;

	files_path(path, "%s/schedstat", thread);
	files_read(tasks, path, text, sizeof(text) - 1);
	second_field = strchr(text, ' ');
	*(uint64_t *)total_ns += second_field ? strtoull(second_field, NULL, 10) : 0;
	return 0;
}

uint64_t starvation_ns(pid_t pid)
{
	char path[PATH_MAX];
	uint64_t total_ns = 0;

	files_path(path, "/proc/%d/task", pid);
	files_visit(AT_FDCWD, path, add_starvation, &total_ns);
	return total_ns;
}
