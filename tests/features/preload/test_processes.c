/* A real libibverbs across close, fork() and exec(). */
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/child.h"
#include "support/process_usage.h"
#include "support/suite.h"
#include "support/verbs.h"
#include "support/waiting.h"

static void use_and_release(struct ibv_context *context)
{
	struct ibv_comp_channel *channel = ibv_create_comp_channel(context);
	struct ibv_cq *cq = ibv_create_cq(context, 16, NULL, channel, 0);
	struct ibv_pd *pd = ibv_alloc_pd(context);

	assert_non_null(channel);
	assert_non_null(cq);
	assert_non_null(pd);
	assert_int_equal(ibv_destroy_cq(cq), 0);
	assert_int_equal(ibv_destroy_comp_channel(channel), 0);
	assert_int_equal(ibv_dealloc_pd(pd), 0);
}

TEST_CASE(fork_needs_no_preparation)
{
	assert_int_equal(ibv_is_fork_initialized(), IBV_FORK_UNNEEDED);
}

TEST_CASE(the_last_close_leaves_no_descriptor_thread_or_ring)
{
	int descriptors = count_descriptors();

	for (int round = 0; round < 20; round++) {
		use_and_release(device_open("efa_0"));
		use_and_release(device_open("efa_1"));
		suite_tidy(state);
	}
	assert_int_equal(count_descriptors(), descriptors);
	assert_int_equal(count_mappings("memfd:"), 0);
	wait_until(count_threads() == 1); /* a joined thread lingers in /proc for a moment */
}

static void fail_on_the_parents_and_open_another(void *inherited)
{
	assert_refused(ibv_alloc_pd(inherited), EIO);
	use_and_release(device_open("efa_0"));
	assert_int_equal(ibv_close_device(inherited), 0);
	use_and_release(device_open("efa_0"));
	_exit(0);
}

TEST_CASE(a_child_opens_the_adapter_for_itself)
{
	struct ibv_context *context = device_open("efa_0");
	struct ibv_cq *cq = ibv_create_cq(context, 16, NULL, NULL, 0);
	struct ibv_pd *pd = ibv_alloc_pd(context);
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_UD, .send_cq = cq, .recv_cq = cq, .cap = { 1, 1, 1, 1, 0 }
	};

	/* A context that has a QP stays with the parent. */
	assert_non_null(ibv_create_qp(pd, &attr));
	assert_int_equal(child_wait(child_fork(fail_on_the_parents_and_open_another, context)), 0);
	use_and_release(context);
}

TEST_CASE(a_spawned_program_inherits_none_of_the_adapters_descriptors)
{
	struct ibv_context *context = device_open("efa_0");
	char *const arguments[] = {
		"sh",
		"-c",
		"! ls -l /proc/$$/fd | grep -E ' ([3-9]|[0-9]{2,}) -> "
		".*(memfd:|socket:|/fabric/private/state/ports)'",
		NULL,
	};
	int status = -1;
	pid_t pid;

	assert_int_equal(posix_spawn(&pid, "/bin/sh", NULL, NULL, arguments, environ), 0);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_int_equal(status, 0);
	use_and_release(context);
}
