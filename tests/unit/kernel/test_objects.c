/* Handles, lifetimes, and the checks that the core makes for every driver. */
#include <pthread.h>
#include <unistd.h>

#include "kernel/doorbell.h"
#include "requests.h"

enum {
	THREADS = 4,
	ROUNDS = 300,
};

static void an_object_in_use_outlives_its_users(NO_STATE)
{
	int fd = session_for_test().fd;
	uint32_t pd = make_pd(fd);
	uint32_t cq = make_cq(fd, -1, 0);
	uint32_t qp = make_qp(fd, pd, cq, 0);
	struct ib_uverbs_destroy_cq_resp cq_reported;
	uint32_t reported;
	uint32_t mr;

	assert_int_equal(try_reg_mr(fd, pd, &fd, sizeof(fd), 0, &mr), 0);
	assert_int_equal(try_destroy_cq(fd, cq, &cq_reported), EBUSY);
	assert_int_equal(try_destroy_qp(fd, qp, &reported), 0);
	assert_int_equal(try_destroy_cq(fd, cq, &cq_reported), 0);
	assert_int_equal(try_dealloc_pd(fd, pd), EBUSY);
	assert_int_equal(TELL(fd, DEREG_MR, mr), 0);
	assert_int_equal(try_dealloc_pd(fd, pd), 0);
	assert_int_equal(try_dealloc_pd(fd, pd), ENOENT);
	assert_int_equal(mock.live_objects, 0);
}

static void closing_frees_everything_and_the_last_closes_the_adapter(NO_STATE)
{
	int descriptors = count_descriptors();
	struct session first = session_open();
	struct session second = session_open();
	int channel = make_channel(first.fd);

	make_qp(first.fd, make_pd(first.fd), make_cq(first.fd, channel, 0), 0);
	make_pd(second.fd);
	assert_int_equal(mock.open_adapters, 1);
	session_close(first);
	assert_int_equal(mock.live_objects, 1);
	assert_int_equal(mock.open_adapters, 1);
	session_close(second);
	assert_int_equal(mock.live_objects, 0);
	assert_int_equal(mock.open_adapters, 0);
	close(channel);
	assert_int_equal(count_descriptors(), descriptors);
}

static void a_handle_serves_only_its_own_context_and_type(NO_STATE)
{
	int ours = session_for_test().fd;
	int theirs = session_for_test().fd;
	uint32_t our_pd = make_pd(ours);
	uint32_t their_pd = make_pd(theirs);
	uint32_t cq = make_cq(ours, -1, 0);
	uint32_t made;

	assert_int_not_equal(our_pd, their_pd);
	assert_int_equal(try_dealloc_pd(ours, their_pd), ENOENT);
	assert_int_equal(try_dealloc_pd(ours, cq), ENOENT);
	assert_int_equal(try_create_qp(ours, their_pd, cq, 0, &made), EINVAL);
	assert_int_equal(try_create_qp(ours, our_pd, our_pd, 0, &made), EINVAL);
}

static void a_drivers_refusal_leaves_nothing_in_use(NO_STATE)
{
	int descriptors = count_descriptors();
	struct session session = { .fd = mock_open() };
	uint32_t pd;
	uint32_t qp;
	uint32_t cq;

	mock.next_error = -ENOMEM;
	assert_int_equal(try_get_context(session.fd, &session.async_fd), ENOMEM);
	assert_int_equal(mock.open_adapters, 0);
	assert_int_equal(try_get_context(session.fd, &session.async_fd), 0);
	pd = make_pd(session.fd);
	cq = make_cq(session.fd, -1, 0);
	mock.next_error = -ENOMEM;
	assert_int_equal(try_create_qp(session.fd, pd, cq, 0, &qp), ENOMEM);
	assert_int_equal(try_dealloc_pd(session.fd, pd), 0);
	session_close(session);
	assert_int_equal(count_descriptors(), descriptors);
}

static void ports_vectors_and_states_are_checked_for_the_driver(NO_STATE)
{
	int fd = session_for_test().fd;
	uint32_t pd = make_pd(fd);
	struct ib_uverbs_query_port port = { .port_num = 2 };
	struct ib_uverbs_create_ah ah = { .pd_handle = pd, .attr.port_num = 0 };
	struct ib_uverbs_create_cq cq = { .cqe = 1, .comp_vector = 1, .comp_channel = -1 };
	struct ib_uverbs_modify_qp change = {
		.qp_handle = make_qp(fd, pd, make_cq(fd, -1, 0), 0),
		.attr_mask = IBV_QP_STATE | IBV_QP_PORT,
		.qp_state = IBV_QPS_INIT,
	};
	struct ib_uverbs_query_port_resp reply;

	assert_int_equal(ASK(fd, QUERY_PORT, port, reply), EINVAL);
	assert_int_equal(ASK(fd, CREATE_AH, ah, reply), EINVAL);
	assert_int_equal(ASK(fd, CREATE_CQ, cq, reply), EINVAL);
	assert_int_equal(TELL(fd, MODIFY_QP, change), EINVAL);
	change.port_num = 1;
	assert_int_equal(TELL(fd, MODIFY_QP, change), 0);
	change.qp_state = IBV_QPS_UNKNOWN;
	assert_int_equal(TELL(fd, MODIFY_QP, change), EINVAL);
	change.attr_mask = IBV_QP_RATE_LIMIT;
	assert_int_equal(TELL(fd, MODIFY_QP, change), EOPNOTSUPP);
}

static void a_trap_reaches_only_a_live_qp_and_keeps_errno(NO_STATE)
{
	struct session session = session_for_test();
	uint32_t pd = make_pd(session.fd);
	uint32_t qp = make_qp(session.fd, pd, make_cq(session.fd, -1, 0), 0);
	uint32_t reported;

	assert_true(verbsim_context_reports(session.fd, VERBSIM_REPORTS_POSTS));
	assert_false(verbsim_context_reports(session.async_fd, VERBSIM_REPORTS_POSTS));
	errno = EDOM;
	verbsim_sq_doorbell(qp);
	assert_int_equal(errno, EDOM);
	assert_int_equal(try_destroy_qp(session.fd, qp, &reported), 0);
	verbsim_sq_doorbell(qp);
	verbsim_sq_doorbell(pd);
	verbsim_sq_doorbell(UINT32_MAX);
	assert_int_equal(mock.doorbells, 1);
}

static void *churn(void *shared_fd)
{
	int fd = *(int *)shared_fd;

	for (int round = 0; round < ROUNDS; round++) {
		struct session own = session_open();
		int copy = dup(fd);
		uint32_t pd = make_pd(copy);

		make_qp(own.fd, make_pd(own.fd), make_cq(own.fd, -1, 0), 0);
		close(copy);
		assert_int_equal(try_dealloc_pd(fd, pd), 0);
		session_close(own);
	}
	return NULL;
}

static void threads_open_use_and_close_at_once(NO_STATE)
{
	int fd = session_for_test().fd;
	int descriptors = count_descriptors();
	pthread_t threads[THREADS];

	suite_abort_on_failure();
	for (int i = 0; i < THREADS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, churn, &fd), 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	assert_int_equal(mock.live_objects, 0);
	assert_int_equal(count_descriptors(), descriptors);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(an_object_in_use_outlives_its_users),
		TEST(closing_frees_everything_and_the_last_closes_the_adapter),
		TEST(a_handle_serves_only_its_own_context_and_type),
		TEST(a_drivers_refusal_leaves_nothing_in_use),
		TEST(ports_vectors_and_states_are_checked_for_the_driver),
		TEST(a_trap_reaches_only_a_live_qp_and_keeps_errno),
		TEST(threads_open_use_and_close_at_once),
	};

	return RUN_ON_MOCK(tests);
}
