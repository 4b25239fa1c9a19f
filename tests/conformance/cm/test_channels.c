/* Event channels as descriptors: waiting, being interrupted, migrating and forking. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "conformance/cm/ids.h"

struct waiter {
	struct rdma_event_channel *channel;
	pthread_t thread;
	_Atomic pid_t tid;
	int error;
};

static atomic_int signals_handled;

static void count_signal(int number)
{
	(void)number;
	signals_handled++;
}

static void *wait_for_event(void *argument)
{
	struct waiter *waiter = argument;
	struct rdma_cm_event *event;

	waiter->tid = gettid();
	waiter->error =
		rdma_get_cm_event(waiter->channel, &event) ? errno : rdma_ack_cm_event(event);
	return NULL;
}

/* False, too, once the thread has ended. */
static bool is_asleep(const struct waiter *waiter)
{
	char path[64];
	char state = 0;
	FILE *file;

	(void)snprintf(path, sizeof(path), "/proc/self/task/%d/stat", waiter->tid);
	file = fopen(path, "re");
	if (!file)
		return false;
	if (fscanf(file, "%*s %*s %c", &state) != 1)
		state = 0;
	(void)fclose(file);
	return state == 'S';
}

static struct waiter *waiter_start(struct rdma_event_channel *channel)
{
	struct waiter *waiter = suite_alloc(sizeof(*waiter));

	waiter->channel = channel;
	assert_int_equal(pthread_create(&waiter->thread, NULL, wait_for_event, waiter), 0);
	wait_until(is_asleep(waiter));
	return waiter;
}

static void *waiter_join(struct waiter *waiter)
{
	void *result = NULL;

	wait_until(pthread_tryjoin_np(waiter->thread, &result) == 0);
	return result;
}

static void waiter_cancel(struct waiter *waiter)
{
	assert_int_equal(pthread_cancel(waiter->thread), 0);
	assert_ptr_equal(waiter_join(waiter), PTHREAD_CANCELED);
}

static bool interrupt(struct waiter *waiter, int flags)
{
	const struct sigaction action = { .sa_handler = count_signal, .sa_flags = flags };

	assert_ok(sigaction(SIGUSR1, &action, NULL));
	return pthread_kill(waiter->thread, SIGUSR1) == 0;
}

static struct rdma_cm_id *id_with_event(struct rdma_event_channel *channel)
{
	struct rdma_cm_id *id = id_open(channel, RDMA_PS_TCP);

	assert_ok(rdma_resolve_addr(id, NULL, address_of(HOST, PORT), 1));
	return id;
}

TEST_CASE(a_channel_is_readable_exactly_while_it_has_events)
{
	struct rdma_event_channel *channel = channel_open();
	struct epoll_event ready = { .events = EPOLLIN };
	int epoll = epoll_create1(EPOLL_CLOEXEC);
	struct rdma_cm_event *event;
	struct rdma_cm_id *ids[3];

	assert_ok(fcntl(channel->fd, F_SETFL, O_NONBLOCK));
	assert_ok(epoll_ctl(epoll, EPOLL_CTL_ADD, channel->fd, &ready));
	assert_fails(rdma_get_cm_event(channel, &event), EAGAIN);
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
		ids[i] = id_with_event(channel);
	for (size_t i = 0; i < 2; i++) {
		assert_int_equal(epoll_wait(epoll, &ready, 1, 0), 1);
		assert_event(ids[i], RDMA_CM_EVENT_ADDR_RESOLVED, 0);
	}
	id_close(ids[2]);
	assert_int_equal(epoll_wait(epoll, &ready, 1, 0), 0);
	assert_fails(rdma_get_cm_event(channel, &event), EAGAIN);
	close(epoll);
}

TEST_CASE(each_event_wakes_one_of_several_waiters)
{
	struct rdma_event_channel *channel = channel_open();
	struct waiter *waiters[] = { waiter_start(channel), waiter_start(channel) };

	id_with_event(channel);
	id_with_event(channel);
	for (size_t i = 0; i < ARRAY_SIZE(waiters); i++) {
		waiter_join(waiters[i]);
		assert_int_equal(waiters[i]->error, 0);
	}
	assert_no_event(channel);
}

TEST_CASE(a_signal_ends_the_wait_unless_it_restarts_calls)
{
	struct waiter *waiter = waiter_start(channel_open());
	int handled = signals_handled;

	assert_true(interrupt(waiter, SA_RESTART));
	wait_until(signals_handled > handled);
	wait_until(is_asleep(waiter));
	while (pthread_tryjoin_np(waiter->thread, NULL))
		if (is_asleep(waiter))
			interrupt(waiter, 0);
	assert_int_equal(waiter->error, EINTR);
	assert_true(signals_handled >= handled + 2);
}

TEST_CASE(a_waiter_can_be_cancelled)
{
	struct rdma_event_channel *channel = channel_open();

	waiter_cancel(waiter_start(channel));
	assert_event(id_with_event(channel), RDMA_CM_EVENT_ADDR_RESOLVED, 0);
}

TEST_CASE(a_wait_goes_on_after_its_descriptor_is_closed)
{
	struct rdma_event_channel *channel = channel_open();
	struct rdma_event_channel copy = { dup(channel->fd) };
	struct waiter *waiter = waiter_start(&copy);

	assert_ok(close(copy.fd));
	id_with_event(channel);
	waiter_join(waiter);
	assert_int_equal(waiter->error, 0);
	assert_no_event(channel);
}

TEST_CASE(migration_brings_unread_events_along)
{
	struct rdma_event_channel *old = channel_open();
	struct rdma_event_channel *new = channel_open();
	struct rdma_cm_id *listener = id_open(old, RDMA_PS_TCP);
	struct rdma_cm_id *client = id_routed(HOST, PORT);
	struct rdma_cm_id *server;

	assert_ok(rdma_bind_addr(listener, address_of(HOST, PORT)));
	assert_ok(rdma_listen(listener, 0));
	id_connect(client);
	assert_true(becomes_readable(old->fd, WAIT_LIMIT_MS));
	assert_ok(rdma_migrate_id(listener, new));
	assert_no_event(old);

	server = id_next_request(listener);
	assert_ok(rdma_accept(server, NULL));
	assert_ok(rdma_migrate_id(server, old));
	assert_event(client, RDMA_CM_EVENT_ESTABLISHED, 0);
	assert_event(server, RDMA_CM_EVENT_ESTABLISHED, 0);
	assert_no_event(new);
}

TEST_CASE(an_id_without_a_channel_waits_in_each_call)
{
	struct peer peer = peer_start("--addr " OTHER_HOST);
	struct rdma_cm_id *id = id_open(NULL, RDMA_PS_TCP);

	assert_ok(rdma_resolve_addr(id, NULL, address_of(OTHER_HOST, PORT), 1));
	assert_ok(rdma_resolve_route(id, 1));
	peer_order(peer, ORDER_ACCEPT);
	id_connect(id);
	assert_int_equal(id->event->event, RDMA_CM_EVENT_ESTABLISHED);
	assert_int_equal(id_send(id), IBV_WC_SUCCESS);
	peer_await(peer);
}

static void try_parents_id(void *id)
{
	char byte;

	assert_fails(rdma_disconnect(id), EIO);
	assert_fails(rdma_listen(id, 0), EACCES);
	rdma_destroy_event_channel(((struct rdma_cm_id *)id)->channel);
	message_send(STDIN_FILENO, "", 1);
	assert_int_equal(read(STDIN_FILENO, &byte, 1), 0);
}

TEST_CASE(a_forked_child_neither_ends_nor_keeps_the_parents_ids)
{
	struct rdma_cm_id *listener = id_listening("0.0.0.0", PORT, 0);
	struct call call = call_establish(listener, id_routed(HOST, PORT));
	struct child *child = child_fork(try_parents_id, call.client);
	char byte;

	message_receive(child->socket, &byte, 1);
	assert_no_event(call.server->channel);
	assert_int_equal(id_send(call.client), IBV_WC_SUCCESS);
	id_close(listener);
	peer_start("");
}

/* NULL in an older librdmacm. */
static int (*write_event)(struct rdma_cm_id *, int, int, uint64_t);

TEST_CASE_IF(write_event, a_program_can_write_an_event_of_its_own)
{
	enum {
		EVENT_USER = 18
	};
	const uint64_t argument = 0x1122334455667788;
	struct rdma_cm_id *id = id_new();
	struct rdma_cm_event *event = NULL;

	assert_ok(write_event(id, EVENT_USER, 5, argument));
	assert_ok(rdma_get_cm_event(id->channel, &event));
	assert_int_equal(event->event, EVENT_USER);
	assert_int_equal(event->status, 5);
	assert_memory_equal(&event->param, &argument, sizeof(argument));
	assert_ok(rdma_ack_cm_event(event));
}

int main(void)
{
	write_event = dlsym(RTLD_DEFAULT, "rdma_write_cm_event");
	return run_test_cases(NULL, provider_confirm);
}
