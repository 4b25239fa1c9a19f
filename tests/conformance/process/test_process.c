/* Ordinary things that a process does while it has an adapter open. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "conformance/process/roles.h"

enum {
	PAGE = 4096,
	ROUNDS = 20,
};

/*
 * Soft-RoCE's doorbell is a write(), which Linux refuses once a fork or a new user namespace has
 * changed the process's credentials. So there the follower is only a target.
 */
static void exchange_with_changed_follower(struct end *end)
{
	if (!is_soft_roce()) {
		exchange(end);
		return;
	}
	pair_sync(processes_of(end));
	if (processes_of(end)->leads) {
		pattern_fill(end->memory, PAGE, 1);
		transfer(end, IBV_WR_RDMA_WRITE, PAGE);
	}
	pair_sync(processes_of(end));
	assert_pattern(end->memory, PAGE, 1);
}

static bool has_busy_context;

/* As a server does that forks its workers: both go on with the one context, and with its PD. */
static void fork_after_opening(void *unused)
{
	struct end inherited = { .context = open_adapter(true) };
	struct end *busy =
		has_busy_context ? connect_on(open_adapter(true), NULL, EXCHANGE_BYTES) : NULL;
	struct end *end;
	struct pair pair;

	(void)unused;
	inherited.send_cq = ibv_create_cq(inherited.context, 2 * DEPTH, NULL, NULL, 0);
	inherited.recv_cq = inherited.send_cq;
	inherited.pd = ibv_alloc_pd(inherited.context);
	assert_true(inherited.send_cq && inherited.pd);
	pair_fork(&pair);
	/* Only one of them can use the CQ. */
	end = END(.beside = &inherited, .shares_cqs = !pair.leads, .has_one_cq = true,
		  .memory_size = EXCHANGE_BYTES);
	connect_end(end, &pair);
	for (int round = 0; round < ROUNDS; round++)
		exchange_with_changed_follower(end);
	if (busy && pair.leads)
		exchange(busy);
	pair_sync(&pair);
	_exit(pair_finish(&pair));
}

TEST_CASE(a_child_can_use_a_context_that_has_no_qp)
{
	has_busy_context = false;
	run_alone(fork_after_opening);
	has_busy_context = true;
	run_alone(fork_after_opening);
}

static void register_then_fork(void *unused)
{
	uint8_t *shared =
		mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	uint8_t *private =
		mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct end inherited = { .context = open_adapter(true), .memory = shared };
	struct ibv_mr *private_mr;
	struct end *end;
	struct pair pair;

	(void)unused;
	inherited.pd = ibv_alloc_pd(inherited.context);
	inherited.mr = end_register(&inherited, PAGE, READ_WRITE_ACCESS);
	pattern_fill(private, PAGE, 1);
	private_mr = ibv_reg_mr(inherited.pd, private, PAGE, READ_WRITE_ACCESS);
	assert_non_null(private_mr);
	pair_fork(&pair);
	end = END(.beside = &inherited, .has_one_cq = true);
	if (!pair.leads)
		pattern_fill(private, PAGE, 2);
	connect_end(end, &pair);
	if (pair.leads) {
		end->peer.memory = (uintptr_t) private;
		end->peer.rkey = private_mr->rkey;
		transfer(end, IBV_WR_RDMA_READ, PAGE);
		assert_pattern(shared, PAGE, 1);
		end->peer.memory = (uintptr_t)shared + PAGE / 2;
		end->peer.rkey = end->mr->rkey;
		transfer(end, IBV_WR_RDMA_WRITE, PAGE / 2);
	}
	pair_sync(&pair);
	assert_pattern(shared + PAGE / 2, PAGE / 2, 1);
	_exit(pair_finish(&pair));
}

TEST_CASE(an_inherited_region_has_the_parents_pages)
{
	run_alone(register_then_fork);
}

static int namespaces;
static bool connects_first;

static void change_namespaces(struct pair *pair)
{
	struct ibv_context *context = open_adapter(pair->leads);
	struct end *end = connects_first ? connect_on(context, pair, EXCHANGE_BYTES) : NULL;

	if (!pair->leads)
		assert_int_equal(unshare(namespaces), 0);
	/* After a new PID namespace, no thread can be started again. */
	if (!pair->leads && (namespaces & CLONE_NEWPID))
		assert_int_equal(unshare(CLONE_NEWNS), 0);
	exchange_with_changed_follower(end ? end : connect_on(context, pair, EXCHANGE_BYTES));
	pair_sync(pair);
}

TEST_CASE(a_process_can_enter_a_user_namespace)
{
	static const int choices[] = { CLONE_NEWUSER, CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNS };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(choices); i++) {
		namespaces = choices[i / 2];
		connects_first = i % 2;
		run_pair(change_namespaces, change_namespaces);
	}
}

static void *live_on_small_stack(void *pair)
{
	struct end *end = connect_to_peer(pair, EXCHANGE_BYTES);

	exchange(end);
	close_end(end);
	return NULL;
}

static void start_small_thread(struct pair *pair)
{
	pthread_attr_t attr;
	pthread_t thread;

	pthread_attr_init(&attr);
	assert_int_equal(pthread_attr_setstacksize(&attr, MAX_OF(16 << 10, PTHREAD_STACK_MIN)), 0);
	assert_int_equal(pthread_create(&thread, &attr, live_on_small_stack, pair), 0);
	assert_int_equal(pthread_join(thread, NULL), 0);
}

TEST_CASE(a_stack_of_16_kib_is_enough)
{
	run_pair(start_small_thread, start_small_thread);
}

static ssize_t read_by_readv(int fd, void *bytes, size_t size)
{
	return readv(fd, &(struct iovec){ bytes, size }, 1);
}

static ssize_t read_by_syscall(int fd, void *bytes, size_t size)
{
	return syscall(SYS_read, fd, bytes, size);
}

/* fread() bypasses verbsim's wrappers, so it may have to wait for an event. */
static ssize_t read_by_stream(int fd, void *bytes, size_t size)
{
	FILE *stream = fdopen(dup(fd), "r");
	size_t count;

	setvbuf(stream, NULL, _IONBF, 0);
	count = becomes_readable(fd, 1000) ? fread(bytes, size, 1, stream) : 0;
	fclose(stream);
	return (ssize_t)(count * size);
}

static void raise_event(struct end *end)
{
	assert_int_equal(ibv_req_notify_cq(end->send_cq, 0), 0);
	transfer(end, IBV_WR_RDMA_WRITE, 8);
}

static struct end *connect_with_channel(struct ibv_comp_channel *channel)
{
	const struct end lender = { .context = channel->context };

	return connect_end(
		END(.beside = &lender, .has_one_cq = true, .channel = channel, .memory_size = PAGE),
		NULL);
}

static void read_events(void *unused)
{
	static ssize_t (*const readers[])(int, void *, size_t) = { read_by_readv, read_by_syscall,
								   read_by_stream };
	static const unsigned counts[] = { 19, 700 };
	struct ibv_comp_channel *channel = ibv_create_comp_channel(open_adapter(true));
	struct end *end = connect_with_channel(channel);
	uint64_t event;

	(void)unused;
	assert_int_equal(fcntl(channel->fd, F_SETFL, O_NONBLOCK), 0);
	for (size_t i = 0; i < ARRAY_SIZE(readers) * ARRAY_SIZE(counts); i++) {
		struct end *other = connect_with_channel(channel);
		unsigned count = counts[i % ARRAY_SIZE(counts)];

		for (unsigned raised = 0; raised < count; raised++)
			raise_event(end);
		/* Destroying the CQ removes its event from among the others. */
		raise_event(other);
		destroy_objects(other);
		for (unsigned taken = 0; taken < count; taken++)
			assert_int_equal(
				readers[i / ARRAY_SIZE(counts)](channel->fd, &event, sizeof(event)),
				sizeof(event));
		assert_false(becomes_readable(channel->fd, QUIET_MS));
	}
}

TEST_CASE(every_way_of_reading_gets_every_event)
{
	run_alone(read_events);
}

static void post_circular_list(void *unused)
{
	struct end *end = connect_on(open_adapter(true), NULL, PAGE);
	struct ibv_sge sge = sge_at(end, 0, PAGE);
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1, .next = &wr };
	struct ibv_recv_wr *refused = NULL;

	(void)unused;
	/* Soft-RoCE's provider gives it negated. */
	assert_int_equal(abs(ibv_post_recv(end->qp, &wr, &refused)), ENOMEM);
	assert_ptr_equal(refused, &wr);
}

TEST_CASE(a_circular_list_of_receives_ends_at_the_full_queue)
{
	run_alone(post_circular_list);
}
