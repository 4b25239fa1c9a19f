/* A program that closes every descriptor, in each way and at each moment that programs do. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "exchange.h"
#include "support/child.h"
#include "support/process_usage.h"
#include "support/suite.h"
#include "util/clock.h"

enum {
	FIRST = STDERR_FILENO + 1,
	FD_LIMIT = 1024,
	STAND_INS = 40,
};

typedef void closer(int first, int last);

static void by_loop(int first, int last)
{
	for (int fd = first; fd <= last; fd++)
		close(fd);
}

static void by_system_calls(int first, int last)
{
	for (int fd = first; fd <= last; fd++)
		syscall(SYS_close, fd);
}

static void by_range(int first, int last)
{
	assert_int_equal(close_range(first, last, 0), 0);
}

static void by_unshared_range(int first, int last)
{
	assert_int_equal(close_range(first, last, CLOSE_RANGE_UNSHARE), 0);
}

static void by_range_system_call(int first, int last)
{
	assert_int_equal(syscall(SYS_close_range, first, last, 0), 0);
}

static void by_closefrom(int first, int last)
{
	if (last == FD_LIMIT - 1)
		closefrom(first);
	else
		by_loop(first, last);
}

static void by_replacing(int first, int last)
{
	for (int fd = first; fd <= last; fd++)
		if ((fd % 2 ? dup2(STDIN_FILENO, fd) : dup3(STDIN_FILENO, fd, 0)) == fd)
			close(fd);
}

static closer *const closers[] = { by_loop,           by_system_calls,      by_range,
				   by_unshared_range, by_range_system_call, by_closefrom,
				   by_replacing };

static bool is_from_verbs(const struct exchange *exchange, int fd)
{
	for (size_t i = 0; i < EXCHANGE_ADAPTERS; i++) {
		const struct ibv_context *context = exchange->ends[i].endpoint.context;

		if (fd == context->cmd_fd || fd == context->async_fd)
			return true;
	}
	return false;
}

static void close_all_but_those_from_verbs(closer *close_some, const struct exchange *exchange)
{
	int first = FIRST;

	for (int fd = FIRST; fd < FD_LIMIT; fd++) {
		if (!is_from_verbs(exchange, fd))
			continue;
		if (first < fd)
			close_some(first, fd - 1);
		first = fd + 1;
	}
	close_some(first, FD_LIMIT - 1);
}

/* The program's own files take every low number that is free, and nothing may touch them. */
static int open_stand_ins(int fds[STAND_INS])
{
	for (size_t i = 0; i < STAND_INS; i++)
		fds[i] = open("stand-in", O_RDWR | O_CREAT, 0600);
	return fds[0];
}

static void assert_untouched(const int fds[STAND_INS])
{
	for (size_t i = 0; i < STAND_INS; i++) {
		assert_int_equal(lseek(fds[i], 0, SEEK_END), 0);
		assert_int_equal(close(fds[i]), 0);
	}
}

static void with_each_closer(void (*body)(void *close_some))
{
	for (size_t i = 0; i < ARRAY_SIZE(closers); i++)
		assert_int_equal(child_wait(child_fork(body, (void *)&closers[i])), 0);
}

static void close_before_and_after_opening(void *argument)
{
	closer *close_some = *(closer **)argument;
	struct exchange exchange;
	int stand_ins[STAND_INS];
	int open_count;

	close_some(FIRST, FD_LIMIT - 1);
	assert_int_equal(count_descriptors(), FIRST);
	exchange_open(&exchange, NULL);
	exchange_round(&exchange, NULL);
	open_count = count_descriptors();
	open_stand_ins(stand_ins);
	assert_int_equal(dup2(stand_ins[0], FD_LIMIT - 1), FD_LIMIT - 1);

	close_all_but_those_from_verbs(close_some, &exchange);
	assert_int_equal(count_descriptors(), open_count);
	assert_int_equal(open_stand_ins(stand_ins), FIRST + 2 * EXCHANGE_ADAPTERS);
	exchange_round(&exchange, NULL);
	exchange_close(&exchange);
	assert_untouched(stand_ins);
	assert_int_equal(count_descriptors(), FIRST);
}

TEST_CASE(a_program_that_spares_what_verbs_gave_it_goes_on)
{
	with_each_closer(close_before_and_after_opening);
}

static void close_everything_in_the_middle(void *argument)
{
	struct exchange exchange;
	struct exchange fresh;
	int stand_ins[STAND_INS];

	exchange_open(&exchange, NULL);
	exchange_round(&exchange, NULL);
	(*(closer **)argument)(FIRST, FD_LIMIT - 1);
	assert_int_equal(open_stand_ins(stand_ins), FIRST);
	/* rdma-core sends for roce and hfi1 through the descriptor, so Linux would fail too. */
	if (!is_hook(ibv_open_device))
		exchange_round(&exchange, NULL);
	exchange_open(&fresh, NULL);
	exchange_round(&fresh, NULL);
	exchange_close(&fresh);
	assert_untouched(stand_ins);
	for (size_t i = 0; i < EXCHANGE_ADAPTERS; i++)
		ibv_close_device(exchange.ends[i].endpoint.context);
	assert_int_equal(count_descriptors(), FIRST);
}

TEST_CASE(queues_outlive_their_descriptor_and_the_adapter_opens_again)
{
	with_each_closer(close_everything_in_the_middle);
}

static void close_and_exec(void *argument)
{
	(*(closer **)argument)(FIRST, FD_LIMIT - 1);
	assert_int_equal(count_descriptors(), FIRST);
	execl("/bin/true", "true", NULL);
	abort();
}

TEST_CASE(a_child_that_closes_everything_leaves_its_parent_alone)
{
	struct exchange exchange;

	exchange_open(&exchange, NULL);
	exchange_round(&exchange, NULL);
	with_each_closer(close_and_exec);
	exchange_round(&exchange, NULL);
	exchange_close(&exchange);
}

static void close_the_standard_three(void *unused)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context;

	(void)unused;
	closefrom(0);
	context = ibv_open_device(devices[0]);
	/* Linux would have given the first two to the context, too. */
	_exit(!context || fcntl(STDERR_FILENO, F_GETFD) != -1);
}

TEST_CASE(verbsim_does_not_take_a_closed_standard_error)
{
	assert_int_equal(child_wait(child_fork(close_the_standard_three, NULL)), 0);
}

/* Programs count on getting the lowest free number, as in close(0) and then open(). */
TEST_CASE(the_adapters_thread_takes_no_number_for_a_moment)
{
	struct exchange exchange;

	exchange_open(&exchange, NULL);
	for (int round = 0; round < 20; round++) {
		int lowest;

		exchange_round(&exchange, NULL);
		lowest = dup(STDIN_FILENO);
		for (uint64_t end_ns = clock_now_ns() + 10 * NS_PER_MS; clock_now_ns() < end_ns;) {
			close(lowest);
			assert_int_equal(dup(STDIN_FILENO), lowest);
		}
		close(lowest);
	}
	exchange_close(&exchange);
}

/* Runs `body` in a child, which must print one line, and exit with 0. */
static void assert_is_told(void (*body)(void *), const char *advice)
{
	struct child *child = child_fork(body, NULL);
	char line[512] = "";

	assert_true(read(child->socket, line, sizeof(line) - 1) > 0);
	assert_non_null(strstr(line, advice));
	message_send(child->socket, "", 1);
	assert_int_equal(read(child->socket, line, sizeof(line)), 0);
	assert_int_equal(child_wait(child), 0);
}

static void open_and_talk_to_parent(struct exchange *exchange)
{
	dup2(STDIN_FILENO, STDERR_FILENO);
	exchange_open(exchange, NULL);
}

static void await_parent(void)
{
	char go;

	message_receive(STDIN_FILENO, &go, 1);
	_exit(0);
}

static void replace_all_and_go_on(void *unused)
{
	struct exchange exchange;

	(void)unused;
	open_and_talk_to_parent(&exchange);
	close_all_but_those_from_verbs(by_replacing, &exchange);
	await_parent();
}

static void use_a_closed_context(void *unused)
{
	struct exchange exchange;

	(void)unused;
	open_and_talk_to_parent(&exchange);
	closefrom(FIRST);
	for (size_t i = 0; i < EXCHANGE_ADAPTERS; i++)
		assert_null(ibv_alloc_pd(exchange.ends[i].endpoint.context));
	await_parent();
}

/* fclose() does not go through close(). */
static void close_behind_the_wrappers(void *unused)
{
	struct exchange exchange;

	(void)unused;
	open_and_talk_to_parent(&exchange);
	for (int fd = FIRST; fd < FD_LIMIT; fd++) {
		FILE *stream = fdopen(fd, "r");

		if (stream)
			fclose(stream);
	}
	await_parent();
}

TEST_CASE(what_cannot_work_gets_one_line)
{
	assert_is_told(replace_all_and_go_on, "choose a free number");
	assert_is_told(use_a_closed_context, "spare each context's cmd_fd");
	assert_is_told(close_behind_the_wrappers, "use libc's close_range()");
}

int main(void)
{
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ FD_LIMIT, FD_LIMIT });
	return run_test_cases(NULL, provider_confirm);
}
