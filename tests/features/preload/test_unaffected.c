/* A program in a run that never touches RDMA. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/child.h"
#include "support/process_usage.h"
#include "support/suite.h"

static void it_has_the_library_but_no_thread_descriptor_or_file_of_ours(NO_STATE)
{
	assert_non_null(dlsym(RTLD_DEFAULT, "verbsim_drive"));
	assert_int_equal(count_threads(), 1);
	assert_int_equal(count_mappings("/fabric/") + count_mappings("memfd:"), 0);
	assert_int_equal(
		child_wait(child_run("! ls -l /proc/$PPID/fd | grep -E 'memfd:|/fabric/'")), 0);
	/* The claim on the address is the run's, not the program's. */
	assert_int_equal(child_wait(child_run("test -z \"$(find fabric/private/state/ports "
					      "fabric/private/state/counters -type f "
					      "! -name '*.hosts')\"")),
			 0);
}

static void failures_keep_their_errno(NO_STATE)
{
	/* Through pointers, since libc's headers do not let a path be NULL. */
	int (*open_path)(const char *, int, ...) = dlsym(RTLD_DEFAULT, "open");
	int (*stat_path)(const char *, struct stat *) = dlsym(RTLD_DEFAULT, "stat");
	char buffer[PATH_MAX];
	struct stat status;

	assert_fails(open("/absent/uverbs0", O_RDONLY), ENOENT);
	assert_fails(open_path(NULL, O_RDONLY), EFAULT);
	assert_fails(stat_path(NULL, &status), EFAULT);
	assert_fails(fstat(-1, &status), EBADF);
	assert_fails(readlink("/", buffer, sizeof(buffer)), EINVAL);
	assert_fails(write(-1, "", 1), EBADF);
	assert_fails(read(INT_MAX, buffer, 1), EBADF);
	assert_fails(ioctl(-1, FIONREAD, buffer), EBADF);
	assert_fails(close(-1), EBADF);
	assert_fails(dup(-1), EBADF);
	assert_fails(socket(-1, SOCK_STREAM, 0), EAFNOSUPPORT);
	assert_refused(fopen("absent", "r"), ENOENT);
	assert_refused(realpath("absent", buffer), ENOENT);
}

static void successes_keep_errno_and_their_arguments(NO_STATE)
{
	struct stat status;
	int waiting = 0;
	int copy;
	int fd;

	umask(0);
	errno = EDOM;
	fd = open("tx_pkts", O_RDWR | O_CREAT | O_EXCL, 0641); /* named like a counter */
	copy = fcntl(fd, F_DUPFD_CLOEXEC, 100);
	assert_int_equal(copy, 100);
	assert_int_equal(write(copy, "four", 4), 4);
	assert_int_equal(lseek(fd, 1, SEEK_SET), 1);
	assert_int_equal(ioctl(fd, FIONREAD, &waiting), 0);
	assert_int_equal(waiting, 3);
	assert_int_equal(stat("tx_pkts", &status), 0);
	assert_int_equal(status.st_mode, S_IFREG | 0641);
	assert_int_equal(close(copy), 0);
	assert_int_equal(close(fd), 0);
	assert_int_equal(errno, EDOM);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(failures_keep_their_errno),
		TEST(successes_keep_errno_and_their_arguments),
		TEST(it_has_the_library_but_no_thread_descriptor_or_file_of_ours),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
