/* Completion channels and asynchronous events, read as programs read them. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "engine/engine.h"
#include "engine/work.h"
#include "requests.h"
#include "support/waiting.h"

enum {
	FLOOD = 20000, /* far more than a socket holds */
	FIRST = 0xa,
	SECOND = 0xb,
};

struct cq {
	uint32_t handle;
	struct nic_listener *listener;
};

static struct cq cq_on(int fd, int channel, uint64_t user_handle)
{
	uint32_t handle = make_cq(fd, channel, user_handle);

	return (struct cq){ handle, mock.listener };
}

/* There is room for two, and a read must give one. */
static uint64_t next_completion(int channel)
{
	struct ib_uverbs_comp_event_desc events[2];

	assert_true(becomes_readable(channel, WAIT_LIMIT_MS));
	assert_int_equal(read(channel, events, sizeof(events)), sizeof(events[0]));
	return events[0].cq_handle;
}

static uint32_t completions_reported(int fd, struct cq cq)
{
	struct ib_uverbs_destroy_cq_resp reported;

	assert_int_equal(try_destroy_cq(fd, cq.handle, &reported), 0);
	return reported.comp_events_reported;
}

static void a_channel_is_readable_only_while_it_has_an_event(NO_STATE)
{
	int fd = session_for_test().fd;
	int channel = make_channel(fd);
	struct cq cq = cq_on(fd, channel, FIRST);
	uint64_t event;

	assert_false(becomes_readable(channel, 0));
	mock_complete(cq.listener);
	assert_int_equal(next_completion(channel), FIRST);
	assert_false(becomes_readable(channel, 0));
	assert_int_equal(fcntl(channel, F_SETFL, O_NONBLOCK), 0);
	assert_fails(read(channel, &event, sizeof(event)), EAGAIN);
	assert_fails(write(channel, &event, sizeof(event)), EINVAL);
	close(channel);
}

static void a_flood_of_events_arrives_whole_and_in_order(NO_STATE)
{
	int fd = session_for_test().fd;
	int channel = make_channel(fd);
	struct cq first = cq_on(fd, channel, FIRST);
	struct cq second = cq_on(fd, channel, SECOND);

	for (int i = 0; i < FLOOD; i++)
		mock_complete(i % 3 ? first.listener : second.listener);
	for (int i = 0; i < FLOOD; i++)
		assert_int_equal(next_completion(channel), i % 3 ? FIRST : SECOND);
	assert_false(becomes_readable(channel, 0));
	close(channel);
}

static void *flood(void *listener)
{
	for (int i = 0; i < FLOOD; i++)
		mock_complete(listener);
	return NULL;
}

static void a_reader_that_races_the_device_misses_nothing(NO_STATE)
{
	int fd = session_for_test().fd;
	int channel = make_channel(fd);
	struct cq cq = cq_on(fd, channel, FIRST);
	pthread_t device;

	assert_int_equal(pthread_create(&device, NULL, flood, cq.listener), 0);
	for (int i = 0; i < FLOOD; i++)
		assert_int_equal(next_completion(channel), FIRST);
	pthread_join(device, NULL);
	assert_int_equal(completions_reported(fd, cq), FLOOD);
	close(channel);
}

static void a_destroyed_cq_withdraws_what_is_unread_and_spares_the_rest(NO_STATE)
{
	int fd = session_for_test().fd;
	int channel = make_channel(fd);
	struct cq first = cq_on(fd, channel, FIRST);
	struct cq second = cq_on(fd, channel, SECOND);

	for (int i = 0; i < FLOOD; i++)
		mock_complete(i % 2 ? second.listener : first.listener);
	for (int i = 0; i < 6; i++)
		next_completion(channel);
	assert_int_equal(completions_reported(fd, first), 3);
	for (int i = 3; i < FLOOD / 2; i++)
		assert_int_equal(next_completion(channel), SECOND);
	assert_false(becomes_readable(channel, 0));
	assert_int_equal(completions_reported(fd, second), FLOOD / 2);
	close(channel);
}

static void asynchronous_events_name_their_object_and_are_counted(NO_STATE)
{
	struct session session = session_for_test();
	struct cq cq = cq_on(session.fd, -1, FIRST);
	uint32_t qp = make_qp(session.fd, make_pd(session.fd), cq.handle, SECOND);
	struct ib_uverbs_destroy_cq_resp cq_reported;
	struct ib_uverbs_async_event_desc event;
	uint32_t qp_reported;

	mock_complete(cq.listener); /* it has no channel */
	mock_raise(mock.listener, IBV_EVENT_QP_FATAL);
	mock_raise(mock.listener, IBV_EVENT_SQ_DRAINED);
	mock_raise(cq.listener, IBV_EVENT_CQ_ERR);
	assert_int_equal(read(session.async_fd, &event, sizeof(event)), sizeof(event));
	assert_int_equal(event.element, SECOND);
	assert_int_equal(event.event_type, IBV_EVENT_QP_FATAL);
	assert_int_equal(try_destroy_qp(session.fd, qp, &qp_reported), 0);
	assert_int_equal(qp_reported, 1);

	assert_int_equal(read(session.async_fd, &event, sizeof(event)), sizeof(event));
	assert_int_equal(event.element, FIRST);
	assert_int_equal(event.event_type, IBV_EVENT_CQ_ERR);
	assert_int_equal(try_destroy_cq(session.fd, cq.handle, &cq_reported), 0);
	assert_int_equal(cq_reported.async_events_reported, 1);
	assert_int_equal(cq_reported.comp_events_reported, 0);
}

static void a_cq_may_outlive_its_channels_descriptor(NO_STATE)
{
	int fd = session_for_test().fd;
	int descriptors = count_descriptors();
	int channel = make_channel(fd);
	struct cq cq = cq_on(fd, channel, FIRST);

	close(channel);
	flood(cq.listener);
	assert_int_equal(completions_reported(fd, cq), 0);
	assert_int_equal(count_descriptors(), descriptors);
}

/* The engine's thread runs between these two calls, as it does while a real adapter is open. */
static void start_engine(void)
{
	struct reactor *reactor;
	int err;

	engine_enter();
	err = engine_hold(&reactor);
	engine_leave();
	assert_int_equal(err, 0);
}

static void stop_engine(void)
{
	engine_enter();
	engine_drop();
	engine_leave();
}

/* recv() bypasses the wrapper of read(), so only the timer refills the socket. */
static void the_timer_of_a_backlog_survives_the_engines_stop(NO_STATE)
{
	int fd = session_for_test().fd;
	int channel = make_channel(fd);
	struct cq cq = cq_on(fd, channel, FIRST);
	struct ib_uverbs_comp_event_desc event;

	start_engine();
	flood(cq.listener);
	stop_engine();
	start_engine();
	for (int i = 0; i < FLOOD / 10; i++) {
		assert_true(becomes_readable(channel, WAIT_LIMIT_MS));
		assert_int_equal(recv(channel, &event, sizeof(event), 0), sizeof(event));
	}
	stop_engine();
	assert_int_equal(completions_reported(fd, cq), FLOOD / 10);
	close(channel);
}

static void a_cq_takes_only_a_channel_of_its_own_context(NO_STATE)
{
	struct session session = session_for_test();
	int foreign = make_channel(session_for_test().fd);
	uint32_t cq;

	assert_int_equal(try_create_cq(session.fd, foreign, 0, &cq), EBADF);
	assert_int_equal(try_create_cq(session.fd, session.async_fd, 0, &cq), EBADF);
	assert_int_equal(try_create_cq(session.fd, session.fd, 0, &cq), EBADF);
	assert_int_equal(try_create_cq(session.fd, STDERR_FILENO, 0, &cq), EBADF);
	close(foreign);
}

static void closing_the_context_wakes_its_readers(NO_STATE)
{
	struct session session = session_open();
	int channel = make_channel(session.fd);
	uint64_t event[2];

	close(session.fd);
	assert_int_equal(read(channel, event, sizeof(event)), 0);
	assert_int_equal(read(session.async_fd, event, sizeof(event)), 0);
	close(channel);
	close(session.async_fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_channel_is_readable_only_while_it_has_an_event),
		TEST(a_flood_of_events_arrives_whole_and_in_order),
		TEST(a_reader_that_races_the_device_misses_nothing),
		TEST(a_destroyed_cq_withdraws_what_is_unread_and_spares_the_rest),
		TEST(asynchronous_events_name_their_object_and_are_counted),
		TEST(a_cq_may_outlive_its_channels_descriptor),
		TEST(the_timer_of_a_backlog_survives_the_engines_stop),
		TEST(a_cq_takes_only_a_channel_of_its_own_context),
		TEST(closing_the_context_wakes_its_readers),
	};

	return RUN_ON_MOCK(tests);
}
