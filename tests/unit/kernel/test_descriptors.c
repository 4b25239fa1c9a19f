/* A device's descriptor is copied, replaced, inherited and lost as any other may be. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "requests.h"
#include "support/child.h"

enum {
	HIGH_FD = 700,
	STACK_SIZE = 1 << 20,
};

static void a_context_lives_until_its_last_copy_closes(NO_STATE)
{
	struct session session = session_open();
	const int copies[] = {
		session.fd,
		dup(session.fd),
		dup2(session.fd, HIGH_FD),
		dup3(session.fd, HIGH_FD + 1, O_CLOEXEC),
		fcntl(session.fd, F_DUPFD, 0),
		fcntl(session.fd, F_DUPFD_CLOEXEC, 0),
	};

	assert_int_equal(dup2(session.fd, session.fd), session.fd);
	assert_int_equal(dup2(session.fd, HIGH_FD), HIGH_FD);
	for (size_t i = 0; i < ARRAY_SIZE(copies); i++) {
		make_pd(copies[i]);
		assert_int_equal(mock.live_objects, i + 1);
		assert_int_equal(close(copies[i]), 0);
	}
	assert_int_equal(mock.live_objects, 0);
	close(session.async_fd);
}

static void assert_is_pipe_to(int fd, int reader)
{
	char byte = 0;

	assert_int_equal(write(fd, "x", 1), 1);
	assert_int_equal(read(reader, &byte, 1), 1);
	assert_int_equal(byte, 'x');
}

static void replacing_the_descriptor_closes_the_context(NO_STATE)
{
	struct session session = session_open();
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	assert_fails(dup2(-1, session.fd), EBADF);
	make_pd(session.fd);
	assert_int_equal(dup2(ends[1], session.fd), session.fd);
	assert_int_equal(mock.open_adapters, 0);
	assert_is_pipe_to(session.fd, ends[0]);
	session_close(session);
	close(ends[0]);
	close(ends[1]);
}

static void a_number_reused_behind_the_wrappers_is_no_longer_ours(NO_STATE)
{
	int fd = mock_open();
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	assert_int_equal(syscall(SYS_dup3, ends[1], fd, 0), fd);
	assert_is_pipe_to(fd, ends[0]);
	close(fd);
	close(ends[0]);
	close(ends[1]);
}

static void a_write_behind_the_wrappers_fails(NO_STATE)
{
	struct iovec part = { "garbage!", 8 };

	assert_int_equal(writev(session_for_test().fd, &part, 1), -1);
}

static void use_the_parents_and_then_ones_own(void *argument)
{
	const struct session *inherited = argument;
	int objects = mock.live_objects;
	struct session own;

	assert_int_equal(try_dealloc_pd(inherited->fd, 0), EIO);
	own = session_open();
	assert_int_equal(try_dealloc_pd(own.fd, make_pd(own.fd)), 0);
	session_close(*inherited);
	assert_int_equal(mock.live_objects, objects); /* the driver heard nothing of the parent's */
	session_close(own);
	_exit(0); /* a leak checker would count the parent's objects */
}

static void a_forked_child_cannot_use_a_context_with_a_qp_but_can_start_afresh(NO_STATE)
{
	struct session session = session_for_test();
	uint32_t pd = make_pd(session.fd);

	make_qp(session.fd, make_pd(session.fd), make_cq(session.fd, -1, 0), 0);
	assert_int_equal(child_wait(child_fork(use_the_parents_and_then_ones_own, &session)), 0);
	assert_int_equal(try_dealloc_pd(session.fd, pd), 0);
}

static int shuffle_descriptors(void *argument)
{
	const struct session *session = argument;

	return dup2(session->fd, HIGH_FD) < 0 || close(session->fd) || close(HIGH_FD);
}

/* The child of vfork(), without the hazards of sharing a stack. */
static void a_child_that_shares_memory_closes_only_its_own_descriptors(NO_STATE)
{
	struct session session = session_for_test();
	char *stack = suite_alloc(STACK_SIZE);
	uint32_t pd = make_pd(session.fd);
	pid_t pid = clone(shuffle_descriptors, stack + STACK_SIZE, CLONE_VM | CLONE_VFORK | SIGCHLD,
			  &session);
	int status = -1;

	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_int_equal(status, 0);
	assert_int_equal(try_dealloc_pd(session.fd, pd), 0);
}

static void running_out_of_descriptors_leaks_none(NO_STATE)
{
	int fd = session_for_test().fd;
	int descriptors = count_descriptors();
	struct ib_uverbs_create_comp_channel request = { 0 };
	struct rlimit original;
	int channel;
	int err;

	assert_int_equal(getrlimit(RLIMIT_NOFILE, &original), 0);
	for (rlim_t limit = 0;; limit++) {
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit, original.rlim_max });
		err = ASK(fd, CREATE_COMP_CHANNEL, request, channel);
		setrlimit(RLIMIT_NOFILE, &original);
		if (!err)
			break;
		assert_int_equal(err, EMFILE);
		assert_int_equal(count_descriptors(), descriptors);
	}
	close(channel);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_context_lives_until_its_last_copy_closes),
		TEST(replacing_the_descriptor_closes_the_context),
		TEST(a_number_reused_behind_the_wrappers_is_no_longer_ours),
		TEST(a_write_behind_the_wrappers_fails),
		TEST(a_forked_child_cannot_use_a_context_with_a_qp_but_can_start_afresh),
		TEST(a_child_that_shares_memory_closes_only_its_own_descriptors),
		TEST(running_out_of_descriptors_leaks_none),
	};

	return RUN_ON_MOCK(tests);
}
