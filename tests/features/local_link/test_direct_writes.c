/*
 * Early writes and shared copies, in which one process stores into another's memory. The far end
 * is a child that takes orders through a shared page, and so looks like a program that spins.
 */
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "held_writer.h"
#include "pair/endpoint.h"
#include "pair/pattern.h"
#include "support/suite.h"
#include "support/waiting.h"

enum {
	REGION_BYTES = 1 << 20,
	DEPTH = 16,
	POLLS_THAT_PARK = 200,
	SPIN_MS = 50, /* long enough for the background thread to notice, even on a busy core */
	TRACED_STEPS = 16,
	NAPS_WHILE_HELD = 60,
};

enum order {
	NO_ORDER,
	DEREGISTER,
	FAIL_QP,
	EXIT_AT_ONCE,
	WRITE_UNTIL_REFUSED,
};

struct orders {
	_Atomic int order; /* the far end clears it when done */
	_Atomic uint32_t length;
};

static const struct qp_kind *kind;
static struct orders *orders;
static struct endpoint end;
static struct pair pair;
static cpu_set_t all_cores;

static void post_write(uint32_t offset, uint32_t length)
{
	struct ibv_sge sge = endpoint_sge(&end, 0, length);
	struct ibv_send_wr wr = {
		.opcode = IBV_WR_RDMA_WRITE,
		.sg_list = &sge,
		.num_sge = 1,
		.wr.rdma.remote_addr = offset,
	};

	endpoint_post(&end, &wr);
}

static enum ibv_wc_status next_status(void)
{
	struct ibv_wc wc;

	wait_until(ibv_poll_cq(end.cq, 1, &wc) == 1);
	return wc.status;
}

/* As a program that reaps its completions and then waits on memory. */
static void poll_then_spin(enum order standing)
{
	uint64_t until_ns = deadline_in_ms(SPIN_MS);
	struct ibv_wc wc;

	for (unsigned i = 0; i < POLLS_THAT_PARK; i++)
		ibv_poll_cq(end.cq, 1, &wc);
	while (orders->order == (int)standing && clock_now_ns() < until_ns)
		continue;
}

static void write_until_refused(void)
{
	memset(end.memory, 0xff, REGION_BYTES);
	do {
		post_write(0, orders->length);
	} while (next_status() == IBV_WC_SUCCESS);
}

static void obey(void)
{
	for (;;) {
		int order = orders->order;

		if (order == NO_ORDER) {
			poll_then_spin(NO_ORDER);
			continue;
		}
		if (order == DEREGISTER)
			assert_int_equal(ibv_dereg_mr(end.mr), 0);
		else if (order == FAIL_QP)
			endpoint_enter(&end, IBV_QPS_ERR, &(struct ibv_qp_attr){ 0 }, 0);
		else if (order == EXIT_AT_ONCE)
			_exit(0);
		else
			write_until_refused();
		orders->order = NO_ORDER;
	}
}

static void part(void *unused)
{
	(void)unused;
	if (!pair.child)
		return;
	kill(pair.child, SIGKILL);
	waitpid(pair.child, NULL, 0);
	close(pair.from_peer);
	close(pair.to_peer);
	pair.child = 0;
	ibv_close_device(end.context);
	munmap(end.memory, REGION_BYTES);
}

static void meet(void)
{
	*orders = (struct orders){ 0 };
	sched_setaffinity(0, sizeof(all_cores), &all_cores);
	pair_fork(&pair);
	/* A device grants early writes when its program leaves it no core. */
	pair_pin(&pair);
	if (!pair.leads) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		suite_abort_on_failure();
	}
	endpoint_open(&end, kind, DEPTH, REGION_BYTES);
	endpoint_connect(&end, &pair);
	if (!pair.leads)
		obey();
	suite_defer(part, NULL);
}

static void have_far_end(enum order order)
{
	orders->order = order;
	wait_until(!orders->order);
}

static void stop_far_end(void)
{
	assert_int_equal(kill(pair.child, SIGSTOP), 0);
	assert_int_equal(waitpid(pair.child, NULL, WUNTRACED), pair.child);
}

static const uint8_t *far_memory(void)
{
	struct iovec copy = { suite_alloc(REGION_BYTES), REGION_BYTES };
	const struct iovec original = { pointer_from(end.peer.memory), REGION_BYTES };

	assert_int_equal(process_vm_readv(pair.child, &copy, 1, &original, 1, 0), REGION_BYTES);
	return copy.iov_base;
}

/* Only an early write of these zeroes can complete while its target is stopped. */
static bool may_write_early(void)
{
	struct ibv_wc wc;
	bool has_completed;

	post_write(0, 8);
	assert_int_equal(next_status(), IBV_WC_SUCCESS);
	stop_far_end();
	post_write(0, 8);
	has_completed = ibv_poll_cq(end.cq, 1, &wc) == 1;
	kill(pair.child, SIGCONT);
	assert_int_equal(has_completed ? wc.status : next_status(), IBV_WC_SUCCESS);
	return has_completed;
}

static void meet_and_get_grant(void)
{
	meet();
	wait_until(may_write_early());
	pattern_fill(end.memory, REGION_BYTES, 1);
}

static void assert_zero(const uint8_t *bytes, size_t length)
{
	assert_memory_equal(bytes, suite_alloc(length), length);
}

TEST_CASE(early_writes_land_exactly)
{
	static const uint32_t lengths[] = { 1, 7, 8, 9, 127, 128, 129, 1000 };
	const uint32_t stride = 2051;
	const uint8_t *landed;

	meet_and_get_grant();
	stop_far_end();
	for (uint32_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		post_write(i * stride, lengths[i]);
		assert_int_equal(next_status(), IBV_WC_SUCCESS);
	}
	landed = far_memory();
	for (uint32_t i = 0; i < ARRAY_SIZE(lengths); i++, landed += stride) {
		assert_memory_equal(landed, end.memory, lengths[i]);
		assert_zero(landed + lengths[i], stride - lengths[i]);
	}
}

TEST_CASE(later_requests_follow_on)
{
	meet_and_get_grant();
	/* More than a ring holds, and than one grant allows. */
	for (unsigned i = 0; i < 1500; i++) {
		post_write(0, 8);
		assert_int_equal(next_status(), IBV_WC_SUCCESS);
	}
	post_write(0, REGION_BYTES);
	assert_int_equal(next_status(), IBV_WC_SUCCESS);
	assert_memory_equal(far_memory(), end.memory, REGION_BYTES);
}

static void assert_write_is_refused(uint32_t offset)
{
	post_write(offset, 8);
	assert_int_not_equal(next_status(), IBV_WC_SUCCESS);
	assert_zero(far_memory(), REGION_BYTES);
}

TEST_CASE(write_past_the_region_is_refused)
{
	meet_and_get_grant();
	assert_write_is_refused(REGION_BYTES - 7);
}

TEST_CASE(write_with_another_key_is_refused)
{
	meet_and_get_grant();
	end.peer.rkey++;
	assert_write_is_refused(0);
}

TEST_CASE(deregistering_revokes_the_grant)
{
	meet_and_get_grant();
	have_far_end(DEREGISTER);
	assert_write_is_refused(0);
}

TEST_CASE(failing_the_qp_revokes_the_grant)
{
	meet_and_get_grant();
	have_far_end(FAIL_QP);
	assert_write_is_refused(0);
}

TEST_CASE(write_to_a_dead_granter_fails)
{
	meet_and_get_grant();
	orders->order = EXIT_AT_ONCE;
	assert_int_equal(waitid(P_PID, pair.child, &(siginfo_t){ 0 }, WEXITED | WNOWAIT), 0);
	post_write(0, 8);
	assert_int_not_equal(next_status(), IBV_WC_SUCCESS);
}

static void await_trap(enum __ptrace_request resumption)
{
	assert_int_equal(ptrace(resumption, pair.child, NULL, NULL), 0);
	assert_int_equal(waitpid(pair.child, NULL, 0), pair.child);
}

/* Stops the far end after it has checked its grant, and before it writes. */
static bool catch_far_end_about_to_write(void)
{
	poll_then_spin(WRITE_UNTIL_REFUSED);
	assert_int_equal(ptrace(PTRACE_SEIZE, pair.child, NULL, PTRACE_O_TRACESYSGOOD), 0);
	await_trap(PTRACE_INTERRUPT);
	for (unsigned step = 0; step < TRACED_STEPS; step++) {
		struct __ptrace_syscall_info call;

		await_trap(PTRACE_SYSCALL);
		assert_true(ptrace(PTRACE_GET_SYSCALL_INFO, pair.child, sizeof(call), &call) > 0);
		if (call.op == PTRACE_SYSCALL_INFO_ENTRY && call.entry.nr == SYS_process_vm_writev)
			return true;
	}
	assert_int_equal(ptrace(PTRACE_DETACH, pair.child, NULL, NULL), 0);
	return false;
}

static void deregister_under_a_stopped_writer(uint32_t length)
{
	meet();
	orders->length = length;
	orders->order = WRITE_UNTIL_REFUSED;
	wait_until(catch_far_end_about_to_write());
	assert_int_equal(ibv_dereg_mr(end.mr), 0);
	memset(end.memory, 0, REGION_BYTES);
	assert_int_equal(ptrace(PTRACE_DETACH, pair.child, NULL, NULL), 0);
	wait_until(!orders->order);
	assert_zero(end.memory, REGION_BYTES);
}

TEST_CASE(stopped_writer_cannot_use_an_old_grant)
{
	deregister_under_a_stopped_writer(8);
}

/* A write that must land in order is never shared. */
TEST_CASE_IF(!kind->keeps_order, stopped_sender_cannot_copy_an_old_share)
{
	if (CPU_COUNT(&all_cores) < 2) {
		puts("skipped: sharing a copy takes two cores");
		skip();
	}
	deregister_under_a_stopped_writer(REGION_BYTES);
}

static bool catch_far_end_inside_a_write(void)
{
	poll_then_spin(WRITE_UNTIL_REFUSED);
	return held_writer_is_held();
}

TEST_CASE(deregistering_outwaits_a_writer_inside_its_system_call)
{
	meet();
	held_writer_arm();
	orders->length = 8;
	orders->order = WRITE_UNTIL_REFUSED;
	wait_until(catch_far_end_inside_a_write());
	held_writer_release_after_naps(NAPS_WHILE_HELD);
	assert_int_equal(ibv_dereg_mr(end.mr), 0);
	memset(end.memory, 0, REGION_BYTES);
	held_writer_release();
	wait_until(!orders->order);
	assert_zero(end.memory, REGION_BYTES);
}

static bool child_can_read_parent(void)
{
	pid_t child = fork();
	int status;

	if (!child) {
		struct iovec word = { &status, sizeof(status) };

		_exit(process_vm_readv(getppid(), &word, 1, &word, 1, 0) < 0);
	}
	return waitpid(child, &status, 0) == child && status == 0;
}

int main(int argc, char **argv)
{
	kind = qp_kind_find(argv[argc - 1]);
	if (!child_can_read_parent()) {
		puts("skipped: this kernel keeps processes out of each other's memory");
		return 77;
	}
	sched_getaffinity(0, sizeof(all_cores), &all_cores);
	orders = mmap(NULL, sizeof(*orders), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	held_writer_init();
	return run_test_cases(NULL, provider_confirm);
}
