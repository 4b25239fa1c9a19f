/* No wrong byte and no false error, whatever peers and signal handlers do. */
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include "conformance/process/roles.h"

enum {
	PAGE = 4096
};

static struct end *end_on(struct ibv_context *context)
{
	return END(.beside = &(struct end){ .context = context }, .has_one_cq = true,
		   .memory_size = PAGE);
}

/* Each server is the same program, so its memory has the same address each time. */
static void serve(void *unused)
{
	struct end *end = end_on(open_adapter(false));
	struct address client;
	bool is_untouched;

	(void)unused;
	message_send(STDIN_FILENO, &end->own, sizeof(end->own));
	message_receive(STDIN_FILENO, &client, sizeof(client));
	end_connect(end, client);
	message_send(STDIN_FILENO, "", 1);
	message_receive(STDIN_FILENO, &is_untouched, 1);
	is_untouched = is_all_zero(end->memory, PAGE);
	message_send(STDIN_FILENO, &is_untouched, 1);
}

static struct address start_server(const struct child *server, const struct end *client)
{
	struct address address;
	char ready;

	message_receive(server->socket, &address, sizeof(address));
	message_send(server->socket, &client->own, sizeof(client->own));
	message_receive(server->socket, &ready, 1);
	return address;
}

static void serve_when_told(void *unused)
{
	char go;

	message_receive(STDIN_FILENO, &go, 1);
	serve(unused);
}

static void write_after_restart(void *unused)
{
	struct child *first = child_fork(serve, NULL);
	struct child *second = child_fork(serve_when_told, NULL);
	struct address successor;
	struct end *client = end_on(open_adapter(true));
	bool is_untouched;

	(void)unused;
	end_connect(client, start_server(first, client));
	assert_int_equal(kill(first->pid, SIGKILL), 0);
	child_wait(first);
	message_send(second->socket, "", 1);
	successor = start_server(second, client);
	assert_int_not_equal(successor.qpn, client->peer.qpn);
	assert_int_not_equal(successor.rkey, client->peer.rkey);

	pattern_fill(client->memory, PAGE, 1);
	POST(client, IBV_WR_RDMA_WRITE, .length = PAGE);
	/* With seven retries, Soft-RoCE never gives up. */
	if (is_soft_roce())
		assert_cq_stays_empty(client->send_cq);
	else
		assert_int_not_equal(next_status(client), IBV_WC_SUCCESS);
	message_send(second->socket, "", 1);
	message_receive(second->socket, &is_untouched, 1);
	assert_true(is_untouched);
}

TEST_CASE(a_restarted_server_takes_no_traffic_of_the_last)
{
	run_alone(write_after_restart);
}

enum {
	HANDLER_ROUNDS = 1500,
	READ_BYTES = 2048,
};

static struct end *handlers_end;
static volatile sig_atomic_t handler_rounds;

static void write_and_read_back(struct end *end, uint64_t seed)
{
	pattern_fill(end->memory, READ_BYTES, seed);
	transfer(end, IBV_WR_RDMA_WRITE, READ_BYTES);
	memset(end->memory, 0, READ_BYTES);
	transfer(end, IBV_WR_RDMA_READ, READ_BYTES);
	assert_pattern(end->memory, READ_BYTES, seed);
}

static void set_timer(void)
{
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 20 + handler_rounds % 50 },
		  NULL);
}

static void use_verbs(int number)
{
	(void)number;
	write_and_read_back(handlers_end, handler_rounds);
	if (++handler_rounds < HANDLER_ROUNDS)
		set_timer();
}

static void be_interrupted(struct pair *pair)
{
	struct sigaction action;
	struct end *end;

	/* Before the adapter is open, as most programs do it. */
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = use_verbs, .sa_flags = SA_RESTART },
		  NULL);
	end = connect_to_peer(pair, READ_BYTES);
	handlers_end = connect_on(end->context, pair, READ_BYTES);
	assert_int_equal(sigaction(SIGALRM, NULL, &action), 0);
	assert_ptr_equal(action.sa_handler, use_verbs);
	assert_false(action.sa_flags & SA_SIGINFO);
	set_timer();
	for (uint64_t round = HANDLER_ROUNDS; handler_rounds < HANDLER_ROUNDS; round++)
		write_and_read_back(end, round);
	assert_ptr_equal(signal(SIGALRM, SIG_DFL), use_verbs);
	pair_sync(pair);
}

static void be_target_twice(struct pair *pair)
{
	connect_on(connect_to_peer(pair, READ_BYTES)->context, pair, READ_BYTES);
	pair_sync(pair);
}

TEST_CASE(a_signal_handler_can_post_and_wait)
{
	run_pair(be_interrupted, be_target_twice);
}

static const uint32_t ordered_sizes[] = { 2 * PAGE, 20000, 100000, MIB, 3 * MIB };

static unsigned ordered_rounds(void)
{
	return is_soft_roce() ? 3 : 40;
}

/* Backwards, so that the most recent bytes are read first. */
static void watch_writes(struct pair *pair)
{
	struct end *end = connect_to_peer(pair, 3 * MIB);
	const volatile uint64_t *words = (const uint64_t *)end->memory;
	uint64_t value = 0;

	for (size_t size = 0; size < ARRAY_SIZE(ordered_sizes); size++)
		for (unsigned round = 0; round < ordered_rounds(); round++) {
			/* The end of an aligned block of 128 bytes. */
			size_t watched = (ordered_sizes[size] / sizeof(*words) * 3 / 4) | 15;

			value++;
			pair_sync(pair);
			for (unsigned spins = 1; words[watched] != value; spins++)
				if (spins % 4096 == 0)
					sched_yield();
			atomic_thread_fence(memory_order_acquire);
			while (watched && words[watched - 1] == value)
				watched--;
			assert_int_equal(watched, 0);
		}
	pair_sync(pair);
}

static void write_rising_values(struct pair *pair)
{
	struct end *end = connect_to_peer(pair, 3 * MIB);
	uint64_t *words = (uint64_t *)end->memory;
	uint64_t value = 0;

	for (size_t size = 0; size < ARRAY_SIZE(ordered_sizes); size++)
		for (unsigned round = 0; round < ordered_rounds(); round++) {
			value++;
			for (size_t i = 0; i < ordered_sizes[size] / sizeof(*words); i++)
				words[i] = value;
			pair_sync(pair);
			transfer(end, IBV_WR_RDMA_WRITE, ordered_sizes[size]);
		}
	pair_sync(pair);
}

TEST_CASE_IF(adapter_has(HAS_RC), a_write_lands_in_order_of_address)
{
	run_pair(watch_writes, write_rising_values);
}

static void end_by_exec(void)
{
	execlp("true", "true", NULL);
}

static void end_by_exit(void)
{
	_exit(0);
}

static void end_by_quick_exit(void)
{
	quick_exit(0);
}

static void end_by_syscall(void)
{
	syscall(SYS_exit_group, 0);
}

static void end_as_daemon(void)
{
	_exit(daemon(1, 1));
}

static void (*const endings[])(void) = { end_by_exit, end_by_quick_exit, end_by_syscall,
					 end_by_exec, end_as_daemon };
static void (*ending)(void);

enum {
	/* Enough for an adapter to take the program for one that polls and answers at once. */
	PING_PONGS = 500
};

static void await_opcode(struct end *end, bool is_receive)
{
	while (!(cq_next_success(end->send_cq).opcode & IBV_WC_RECV) == is_receive)
		continue;
}

static void answer_then_end(struct pair *pair)
{
	struct end *end = connect_to_peer(pair, PAGE);

	RECEIVE(end, .length = PAGE);
	pair_sync(pair);
	for (int round = 0; round < PING_PONGS; round++) {
		RECEIVE(end, .length = PAGE);
		await_opcode(end, true);
		POST(end, IBV_WR_SEND, .length = 8);
	}
	await_opcode(end, true);
	ending();
}

static void send_last_message(struct pair *pair)
{
	struct end *end = connect_to_peer(pair, PAGE);

	pair_sync(pair);
	for (int round = 0; round < PING_PONGS; round++) {
		RECEIVE(end, .length = PAGE);
		POST(end, IBV_WR_SEND, .length = 8);
		cq_next_success(end->send_cq);
		cq_next_success(end->send_cq);
	}
	transfer(end, IBV_WR_SEND, 8);
}

TEST_CASE(the_last_message_is_acknowledged_however_its_receiver_ends)
{
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		ending = endings[i];
		run_pair(send_last_message, answer_then_end);
	}
}

static void write_to_stopped_peer(struct pair *pair)
{
	struct end *end = connect_to_peer(pair, EXCHANGE_BYTES);

	exchange(end);
	stop_process(pair->child);
	pattern_fill(end->memory, EXCHANGE_BYTES, 0);
	POST(end, IBV_WR_RDMA_WRITE, .length = EXCHANGE_BYTES / PAGE * PAGE);
	/* The local link waits without limit, so a short stop proves as much as a long one. */
	usleep(is_over_udp() ? 5000000 : 200000);
	assert_int_equal(kill(pair->child, SIGCONT), 0);
	assert_int_equal(next_status(end), IBV_WC_SUCCESS);
	pair_sync(pair);
}

static void be_stopped(struct pair *pair)
{
	struct end *end = connect_to_peer(pair, EXCHANGE_BYTES);

	exchange(end);
	pair_sync(pair);
	assert_pattern(end->memory, EXCHANGE_BYTES / PAGE * PAGE, 0);
}

TEST_CASE(a_peer_that_does_not_run_for_five_seconds_fails_no_request)
{
	run_pair(write_to_stopped_peer, be_stopped);
}

enum {
	DATAGRAMS = 300,
	DATAGRAM_BYTES = 64,
	DATAGRAM_ROOM = GRH_SIZE + DATAGRAM_BYTES,
};

/* A UD end with a receive for each datagram. The processes already have a link. */
static struct end *connect_datagrams(struct pair *pair)
{
	struct end *end = END(.type = IBV_QPT_UD, .beside = connect_to_peer(pair, MIB),
			      .has_one_cq = true, .depth = DATAGRAMS);

	end->attr.ah_attr.is_global = 1;
	end_advance(end, IBV_QPS_INIT);
	for (size_t i = 0; i < DATAGRAMS; i++)
		RECEIVE(end, .offset = (i + 1) * DATAGRAM_ROOM, .length = DATAGRAM_ROOM);
	return connect_end(end, pair);
}

static void send_datagram(struct end *end, uint64_t seed)
{
	pattern_fill(end->memory, DATAGRAM_BYTES, seed);
	transfer(end, IBV_WR_SEND, DATAGRAM_BYTES);
}

static void assert_datagram(const struct end *end, size_t index, uint64_t seed)
{
	assert_pattern(end->memory + (index + 1) * DATAGRAM_ROOM + GRH_SIZE, DATAGRAM_BYTES, seed);
}

static void send_past_stopped_peer(struct pair *pair)
{
	struct end *end = connect_datagrams(pair);

	stop_process(pair->child);
	for (size_t i = 0; i < DATAGRAMS; i++)
		send_datagram(end, i);
	end_aim(end, end->own);
	send_datagram(end, DATAGRAMS);
	assert_int_equal(next_status(end), IBV_WC_SUCCESS);
	assert_datagram(end, 0, DATAGRAMS);
	assert_int_equal(kill(pair->child, SIGCONT), 0);
	pair_sync(pair);
}

/* A socket may have dropped some, but shared memory loses none. */
static void receive_after_stop(struct pair *pair)
{
	struct end *end = connect_datagrams(pair);

	for (size_t i = 0; i < (is_over_udp() ? 1 : DATAGRAMS); i++) {
		assert_int_equal(next_status(end), IBV_WC_SUCCESS);
		assert_datagram(end, i, i);
	}
	pair_sync(pair);
}

TEST_CASE_IF(adapter_has(HAS_UD), a_stopped_peer_holds_up_no_datagram_for_another)
{
	run_pair(send_past_stopped_peer, receive_after_stop);
}

static void send_to_stopped_peer_and_end(struct pair *pair)
{
	struct end *end = connect_datagrams(pair);
	pid_t receiver = getppid();

	assert_int_equal(kill(receiver, SIGSTOP), 0);
	for (size_t i = 0; i < DATAGRAMS; i++)
		send_datagram(end, i);
	if (fork() == 0) {
		usleep(100000);
		kill(receiver, SIGCONT);
	}
	_exit(0);
}

static void receive_from_ended_peer(struct pair *pair)
{
	struct end *end = connect_datagrams(pair);

	for (size_t i = 0; i < DATAGRAMS; i++) {
		assert_int_equal(next_status(end), IBV_WC_SUCCESS);
		assert_datagram(end, i, i);
	}
}

TEST_CASE_IF(adapter_has(HAS_UD) && !is_over_udp(),
	     datagrams_for_a_stopped_peer_outlast_their_sender)
{
	run_pair(receive_from_ended_peer, send_to_stopped_peer_and_end);
}
