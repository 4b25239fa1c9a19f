/* An adapter's limits on objects are shared by the processes of its host. */
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/child.h"
#include "support/fixture.h"

#define GIB (UINT64_C(1) << 30)

enum {
	SHARE = 10,
	QUICK_LIMIT = 1 << 15, /* tests/stress/scale reaches the larger limits */
	EFA_QPS = 256,
	RIVALS = 6,
};

/* A process's context. Its PD and CQ are made when an object first needs them. */
struct user {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
};

typedef void *object_maker(struct user *user);

static void *make_pd(struct user *user)
{
	return ibv_alloc_pd(user->context);
}

static void *make_cq(struct user *user)
{
	return ibv_create_cq(user->context, 1, NULL, NULL, 0);
}

static struct ibv_pd *pd_of(struct user *user)
{
	if (!user->pd)
		user->pd = make_pd(user);
	assert_non_null(user->pd);
	return user->pd;
}

static void *make_mr(struct user *user)
{
	static uint8_t byte;

	return ibv_reg_mr(pd_of(user), &byte, 1, 0);
}

static void *make_gib_mr(struct user *user)
{
	static void *memory;

	if (!memory)
		memory = mmap(NULL, GIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
			      0);
	assert_ptr_not_equal(memory, MAP_FAILED);
	return ibv_reg_mr(pd_of(user), memory, GIB, 0);
}

/* EFA counts a process's handles for one address once. Nothing is sent to these. */
static void *make_ah(struct user *user)
{
	static uint64_t made;
	const union ibv_gid gid = { .global = { htobe64(UINT64_C(0xfe80) << 48),
						htobe64(++made) } };

	return ibv_create_ah(
		pd_of(user),
		&(struct ibv_ah_attr){ .grh.dgid = gid, .is_global = 1, .dlid = 1, .port_num = 1 });
}

static void *make_srq(struct user *user)
{
	return ibv_create_srq(pd_of(user), &(struct ibv_srq_init_attr){ .attr = { 1, 1, 0 } });
}

static void *make_qp(struct user *user)
{
	struct ibv_qp_init_attr attr = { .qp_type = reliable_qp_type(traits()),
					 .cap = { 1, 1, 1, 1, 0 } };

	if (!user->cq)
		user->cq = make_cq(user);
	assert_non_null(user->cq);
	attr.send_cq = attr.recv_cq = user->cq;
	return qp_create(pd_of(user), &attr);
}

static struct user *user_open(unsigned adapter)
{
	struct user *user = suite_alloc(sizeof(*user));

	user->context = adapter_open(adapter);
	return user;
}

/* Returns how many it got before ENOMEM. */
static int take(struct user *user, object_maker *make, int wanted)
{
	int count = 0;

	while (count < wanted && make(user))
		count++;
	if (count < wanted)
		assert_int_equal(errno, ENOMEM);
	return count;
}

struct order {
	object_maker *make;
	int wanted;
};

/* Waits for the word to start, reports what it got, and keeps that until its socket closes. */
static void hold(void *argument)
{
	const struct order *order = argument;
	struct user *user = user_open(0);
	int count;

	message_receive(STDIN_FILENO, &count, sizeof(count));
	count = take(user, order->make, order->wanted);
	message_send(STDIN_FILENO, &count, sizeof(count));
	assert_int_equal(read(STDIN_FILENO, &count, sizeof(count)), 0);
	_exit(0);
}

static struct child *holder_fork(object_maker *make, int wanted)
{
	return child_fork(hold, &(struct order){ make, wanted });
}

static void holder_start(const struct child *holder)
{
	message_send(holder->socket, &(int){ 0 }, sizeof(int));
}

static int holder_count(const struct child *holder)
{
	int count;

	message_receive(holder->socket, &count, sizeof(count));
	return count;
}

static struct child *holder_of(object_maker *make, int wanted, int expected)
{
	struct child *holder = holder_fork(make, wanted);

	holder_start(holder);
	assert_int_equal(holder_count(holder), expected);
	return holder;
}

static void holder_kill(struct child *holder)
{
	assert_int_equal(kill(holder->pid, SIGKILL), 0);
	assert_int_equal(child_wait(holder), 128 + SIGKILL);
}

static void assert_shared(object_maker *make, int limit)
{
	struct child *holder = holder_of(make, SHARE, SHARE);
	struct user *user = user_open(0);

	assert_int_equal(take(user, make, limit), limit - SHARE);
	holder_kill(holder);
	/* Through another process, since one alone may not be able to number so many. */
	holder_kill(holder_of(make, limit, SHARE));
}

static struct ibv_device_attr limits(void)
{
	struct ibv_device_attr attr;

	assert_int_equal(ibv_query_device(adapter_open(0), &attr), 0);
	return attr;
}

TEST_CASE(processes_share_each_limit_and_a_killed_ones_part_comes_back)
{
	const struct ibv_device_attr attr = limits();
	const struct order kinds[] = { { make_pd, attr.max_pd },   { make_mr, attr.max_mr },
				       { make_ah, attr.max_ah },   { make_cq, attr.max_cq },
				       { make_srq, attr.max_srq }, { make_qp, attr.max_qp } };
	int tried = 0;

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (!kinds[i].wanted || kinds[i].wanted > QUICK_LIMIT)
			continue;
		assert_shared(kinds[i].make, kinds[i].wanted);
		suite_tidy(NULL);
		tried++;
	}
	assert_true(tried > 0);
}

TEST_CASE_IF(adapter_is("efa"), processes_share_max_mr_size_and_each_registration_counts)
{
	assert_shared(make_gib_mr, (int)(limits().max_mr_size / GIB));
}

TEST_CASE_IF(adapter_is("efa"), deregistering_gives_the_bytes_back)
{
	struct user *user = user_open(0);
	struct ibv_mr *first = make_gib_mr(user);

	take(user, make_gib_mr, INT32_MAX);
	assert_refused(make_mr(user), ENOMEM);
	assert_int_equal(ibv_dereg_mr(first), 0);
	assert_int_equal(take(user, make_gib_mr, 2), 1);
}

TEST_CASE_IF(adapter_is("efa"), the_second_to_ask_for_200_qps_gets_56)
{
	holder_of(make_qp, 200, 200);
	holder_of(make_qp, 200, 56);
}

TEST_CASE_IF(adapter_is("efa"), another_hosts_adapter_has_limits_of_its_own)
{
	holder_of(make_qp, EFA_QPS, EFA_QPS);
	assert_int_equal(take(user_open(0), make_qp, 1), 0);
	assert_int_equal(take(user_open(1), make_qp, EFA_QPS), EFA_QPS);
}

TEST_CASE_IF(adapter_is("efa"), destroying_an_object_makes_room_for_another_process)
{
	struct child *holder = holder_fork(make_qp, 2);
	struct user *user = user_open(0);
	struct ibv_qp *first = make_qp(user);

	assert_int_equal(take(user, make_qp, EFA_QPS), EFA_QPS - 1);
	assert_int_equal(ibv_destroy_qp(first), 0);
	holder_start(holder);
	assert_int_equal(holder_count(holder), 1);
}

TEST_CASE_IF(adapter_is("efa"), what_a_child_inherits_counts_once)
{
	int limit = limits().max_pd;

	assert_int_equal(take(user_open(0), make_pd, SHARE), SHARE);
	holder_of(make_pd, limit, limit - SHARE);
}

TEST_CASE_IF(adapter_is("efa"), rivals_get_exactly_the_limit_between_them)
{
	int limit = limits().max_pd;
	struct child *rivals[RIVALS];
	int total = 0;

	for (size_t i = 0; i < RIVALS; i++)
		rivals[i] = holder_fork(make_pd, limit);
	for (size_t i = 0; i < RIVALS; i++)
		holder_start(rivals[i]);
	for (size_t i = 0; i < RIVALS; i++)
		total += holder_count(rivals[i]);
	assert_int_equal(total, limit);
}
