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

#include "conformance/fixture.h"
#include "pair/must.h"
#include "support/verbs_kit.h"

enum {
	PAGE = 4096,
	ROUNDS = 20,
};

/*
 * Soft-RoCE's doorbell is a write(), which Linux refuses once a fork or a new user namespace has
 * changed the process's credentials. So there the follower is only a target.
 */
static void exchange_with_changed_follower(struct endpoint *end)
{
	if (!is_soft_roce()) {
		exchange(end);
		return;
	}
	pair_sync(end->pair);
	if (end->pair->leads) {
		pattern_fill(end->memory, PAGE, 1);
		transfer(end, IBV_WR_RDMA_WRITE, PAGE);
	}
	pair_sync(end->pair);
	assert_pattern(end->memory, PAGE, 1);
}

static bool has_busy_context;

/* As a server does that forks its workers: both go on with the one context, and with its PD. */
static void fork_after_opening(void *unused)
{
	struct endpoint end = { .kind = kind, .depth = DEPTH, .context = open_adapter(true) };
	struct endpoint *busy =
		has_busy_context ? connect_on(open_adapter(true), NULL, EXCHANGE_BYTES) : NULL;
	struct ibv_cq *cq =
		must_exist(ibv_create_cq(end.context, 2 * DEPTH, NULL, NULL, 0), "ibv_create_cq");
	struct pair pair;

	(void)unused;
	must_succeed(ibv_query_port(end.context, ENDPOINT_PORT, &end.port), "ibv_query_port");
	end.pd = must_exist(ibv_alloc_pd(end.context), "ibv_alloc_pd");
	pair_fork(&pair);
	/* Only one of them can use the CQ. */
	end.cq = pair.leads ? must_exist(ibv_create_cq(end.context, 2 * DEPTH, NULL, NULL, 0),
					 "ibv_create_cq")
			    : cq;
	kind->create(&end);
	end.memory = suite_alloc(EXCHANGE_BYTES);
	end.mr = must_exist(ibv_reg_mr(end.pd, end.memory, EXCHANGE_BYTES, ALL_RIGHTS),
			    "ibv_reg_mr");
	endpoint_connect(&end, &pair);
	for (int round = 0; round < ROUNDS; round++)
		exchange_with_changed_follower(&end);
	if (busy && pair.leads)
		exchange(busy);
	pair_sync(&pair);
	_exit(pair_finish(&pair));
}

static void a_child_can_use_a_context_that_has_no_qp(NO_STATE)
{
	has_busy_context = false;
	run_alone(fork_after_opening);
	has_busy_context = true;
	run_alone(fork_after_opening);
}

static void register_then_fork(void *unused)
{
	struct ibv_context *context = open_adapter(true);
	struct endpoint end = { .kind = kind, .depth = DEPTH, .context = context };
	uint8_t *shared =
		mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	uint8_t *private =
		mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_mr *private_mr;
	struct pair pair;

	(void)unused;
	must_succeed(ibv_query_port(context, ENDPOINT_PORT, &end.port), "ibv_query_port");
	end.pd = must_exist(ibv_alloc_pd(context), "ibv_alloc_pd");
	end.memory = shared;
	end.mr = must_exist(ibv_reg_mr(end.pd, shared, PAGE, ALL_RIGHTS), "ibv_reg_mr");
	pattern_fill(private, PAGE, 1);
	private_mr = must_exist(ibv_reg_mr(end.pd, private, PAGE, ALL_RIGHTS), "ibv_reg_mr");
	pair_fork(&pair);
	end.cq = must_exist(ibv_create_cq(context, 2 * DEPTH, NULL, NULL, 0), "ibv_create_cq");
	kind->create(&end);
	if (!pair.leads)
		pattern_fill(private, PAGE, 2);
	endpoint_connect(&end, &pair);
	if (pair.leads) {
		end.peer.memory = (uintptr_t) private;
		end.peer.rkey = private_mr->rkey;
		transfer(&end, IBV_WR_RDMA_READ, PAGE);
		assert_pattern(shared, PAGE, 1);
		end.peer.memory = (uintptr_t)shared + PAGE / 2;
		end.peer.rkey = end.mr->rkey;
		transfer(&end, IBV_WR_RDMA_WRITE, PAGE / 2);
	}
	pair_sync(&pair);
	assert_pattern(shared + PAGE / 2, PAGE / 2, 1);
	_exit(pair_finish(&pair));
}

static void an_inherited_region_has_the_parents_pages(NO_STATE)
{
	run_alone(register_then_fork);
}

static int namespaces;
static bool connects_first;

static void change_namespaces(struct pair *pair)
{
	struct ibv_context *context = open_adapter(pair->leads);
	struct endpoint *end = connects_first ? connect_on(context, pair, EXCHANGE_BYTES) : NULL;

	if (!pair->leads)
		assert_int_equal(unshare(namespaces), 0);
	/* After a new PID namespace, no thread can be started again. */
	if (!pair->leads && (namespaces & CLONE_NEWPID))
		assert_int_equal(unshare(CLONE_NEWNS), 0);
	exchange_with_changed_follower(end ? end : connect_on(context, pair, EXCHANGE_BYTES));
	pair_sync(pair);
}

static void a_process_can_enter_a_user_namespace(NO_STATE)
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
	struct endpoint *end = connect_to_peer(pair, EXCHANGE_BYTES);

	exchange(end);
	endpoint_close(end);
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

static void a_stack_of_16_kib_is_enough(NO_STATE)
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

/* This one passes no wrapper, so it may have to wait for an event. */
static ssize_t read_by_stream(int fd, void *bytes, size_t size)
{
	FILE *stream = fdopen(dup(fd), "r");
	size_t count;

	setvbuf(stream, NULL, _IONBF, 0);
	count = becomes_readable(fd, 1000) ? fread(bytes, size, 1, stream) : 0;
	fclose(stream);
	return (ssize_t)(count * size);
}

static void raise_event(struct endpoint *end)
{
	assert_int_equal(ibv_req_notify_cq(end->cq, 0), 0);
	transfer(end, IBV_WR_RDMA_WRITE, 8);
}

static struct endpoint *connect_with_channel(struct ibv_comp_channel *channel)
{
	struct endpoint *end = suite_alloc(sizeof(*end));

	*end = (struct endpoint){
		.kind = kind, .depth = DEPTH, .context = channel->context, .memory_bytes = PAGE
	};
	endpoint_create_objects(end, channel);
	endpoint_connect(end, NULL);
	return end;
}

static void read_events(void *unused)
{
	static ssize_t (*const readers[])(int, void *, size_t) = { read_by_readv, read_by_syscall,
								   read_by_stream };
	static const unsigned counts[] = { 19, 700 };
	struct ibv_comp_channel *channel =
		must_exist(ibv_create_comp_channel(open_adapter(true)), "a channel");
	struct endpoint *end = connect_with_channel(channel);
	uint64_t event;

	(void)unused;
	assert_int_equal(fcntl(channel->fd, F_SETFL, O_NONBLOCK), 0);
	for (size_t i = 0; i < ARRAY_SIZE(readers) * ARRAY_SIZE(counts); i++) {
		struct endpoint *other = connect_with_channel(channel);
		unsigned count = counts[i % ARRAY_SIZE(counts)];

		for (unsigned raised = 0; raised < count; raised++)
			raise_event(end);
		/* Its event goes with it, from among the others. */
		raise_event(other);
		endpoint_destroy_objects(other);
		for (unsigned taken = 0; taken < count; taken++)
			assert_int_equal(
				readers[i / ARRAY_SIZE(counts)](channel->fd, &event, sizeof(event)),
				sizeof(event));
		assert_false(becomes_readable(channel->fd, QUIET_MS));
	}
}

static void every_way_of_reading_gets_every_event(NO_STATE)
{
	run_alone(read_events);
}

static void post_circular_list(void *unused)
{
	struct endpoint *end = connect_on(open_adapter(true), NULL, PAGE);
	struct ibv_sge sge = endpoint_sge(end, 0, PAGE);
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1, .next = &wr };
	struct ibv_recv_wr *refused = NULL;

	(void)unused;
	/* Soft-RoCE's provider gives it negated. */
	assert_int_equal(abs(ibv_post_recv(end->qp, &wr, &refused)), ENOMEM);
	assert_ptr_equal(refused, &wr);
}

static void a_circular_list_of_receives_ends_at_the_full_queue(NO_STATE)
{
	run_alone(post_circular_list);
}

int main(int argc, char **argv)
{
	fixture_start(argc, argv);
	const struct CMUnitTest tests[] = {
		TEST(a_child_can_use_a_context_that_has_no_qp),
		TEST(an_inherited_region_has_the_parents_pages),
		TEST(a_process_can_enter_a_user_namespace),
		TEST(a_stack_of_16_kib_is_enough),
		TEST(every_way_of_reading_gets_every_event),
		TEST(a_circular_list_of_receives_ends_at_the_full_queue),
	};

	return RUN_CONFORMANCE_SUITE(tests);
}
