/*
 * Ports on the UDP link, under a device that only notes what it is given. Each stands for a
 * process. It runs under ./network, whose namespace leaves the adapters' fixed UDP ports to it.
 */
#include <linux/filter.h>
#include <stdlib.h>
#include <unistd.h>

#include "fault/set.h"
#include "link/shm/ring.h"
#include "link/silence.h"
#include "link/udp/link.h"
#include "nic/efa/address.h"
#include "rundir/directory.h"
#include "support/bytes.h"
#include "support/suite.h"
#include "support/waiting.h"

enum {
	PROCESS_LIMIT = 8,
	NEAR = 2,
	FAR = 3,
	STRAY = 4,
};

struct process {
	struct port port;
	struct counters counters;
	bool is_open;
	bool is_stopped;
	unsigned arrivals;
	unsigned renewals;
	unsigned replies_due;
	uint64_t successors_age_ns;
	struct link *last_heard;
};

static struct fabric_config fabric = { .link = FABRIC_LINK_UDP };
static struct reactor reactor;
static struct process processes[PROCESS_LIMIT];
static unsigned process_count;
static uint8_t message[UDP_BURST_LIMIT];

static int adopt(struct link *link)
{
	link->device_state = container_of(link->port, struct process, port);
	return 0;
}

static void ignore(struct link *link)
{
	(void)link;
}

static void receive(struct link *link, const struct rx_packet *rx_packet)
{
	static uint8_t placed[UDP_BURST_LIMIT];
	struct process *process = link->device_state;

	assert_true(link->path.ops->place(&link->path, rx_packet,
					  &(struct iovec){ placed, rx_packet->payload_length }, 1));
	assert_memory_equal(placed, message, rx_packet->payload_length);
	process->arrivals++;
	process->last_heard = link;
}

static void send_replies(struct link *link)
{
	static const struct packet reply = { .header = "head",
					     .header_length = 4,
					     .flags = PACKET_REPLY };
	struct process *process = link->device_state;

	while (process->replies_due && link->path.ops->send(&link->path, &reply))
		process->replies_due--;
}

static void renew(struct link *link, uint64_t age_ns)
{
	struct process *process = link->device_state;

	process->renewals++;
	process->successors_age_ns = age_ns;
}

static unsigned find_last_slot(struct link *link, const struct rx_packet *rx_packet)
{
	(void)link;
	(void)rx_packet;
	return processes[process_count - 1].port.slot;
}

static const struct port_ops ops = { adopt,  ignore, receive,       send_replies,
				     ignore, renew,  find_last_slot };

static struct in6_addr loopback(uint8_t host)
{
	return (struct in6_addr){ .s6_addr = { [10] = 0xff, 0xff, 127, 0, 0, host } };
}

static struct process *start(uint8_t host)
{
	struct process *process = &processes[process_count++];

	*process = (struct process){ .is_open = true };
	process->port = (struct port){ .ops = &ops,
				       .fabric = &fabric,
				       .counters = &process->counters,
				       .slot_count = PROCESS_LIMIT,
				       .network = &efa_network,
				       .host = loopback(host) };
	process->port.address = efa_address_of(&process->port.host, 0);
	assert_int_equal(port_open(&process->port, &reactor), 0);
	return process;
}

static void stop(struct process *process)
{
	if (process->is_open)
		port_close(&process->port);
	process->is_open = false;
}

static int stop_all(void **state)
{
	(void)state;
	while (process_count)
		stop(&processes[--process_count]);
	return 0;
}

static bool take_turns(void)
{
	reactor_dispatch(&reactor);
	for (unsigned i = 0; i < process_count; i++)
		if (processes[i].is_open && !processes[i].is_stopped)
			port_poll(&processes[i].port);
	timer_queue_run(&reactor.timers, clock_now_ns());
	return true;
}

#define run_until(condition) wait_until(take_turns() && (condition))

static uint64_t total(enum common_counter counter)
{
	uint64_t sum = 0;

	for (unsigned i = 0; i < process_count; i++)
		sum += processes[i].counters.value[counter];
	return sum;
}

static struct link *link_to(struct process *from, const struct process *to)
{
	struct link *link;

	assert_int_equal(link_create(&from->port, &to->port.address, to->port.slot, 0, &link), 0);
	return link;
}

static void post(struct link *link, uint32_t length, uint8_t flags)
{
	const struct packet packet = { .header = "head",
				       .header_length = 4,
				       .payload = &(struct iovec){ message, length },
				       .payload_parts = 1,
				       .payload_length = length,
				       .flags = flags };

	assert_true(link->path.ops->send(&link->path, &packet));
}

static void assert_reaches(struct link *link, struct process *to, uint32_t length)
{
	unsigned before = to->arrivals;

	post(link, length, 0);
	run_until(to->arrivals == before + 1);
}

static void need_steering(const struct process *process)
{
	if (setsockopt(process->port.udp->socket.fd, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, "", 1) &&
	    errno == ENOPROTOOPT) {
		print_message("skipped: qemu-user cannot attach a steering program\n");
		skip();
	}
}

static void datagrams_are_steered_to_their_process_even_after_others_leave(NO_STATE)
{
	struct process *near = start(NEAR);
	struct process *far[] = { start(FAR), start(FAR), start(FAR), start(FAR) };
	struct link *links[ARRAY_SIZE(far)];

	need_steering(near);
	for (size_t gone = 0; gone < ARRAY_SIZE(far); gone++)
		links[gone] = link_to(near, far[gone]);
	for (size_t gone = 0; gone < ARRAY_SIZE(far); stop(far[gone++])) {
		uint64_t give_up_ns = deadline_in_ms(WAIT_LIMIT_MS);
		uint64_t handed_over;

		do {
			assert_true(yield_before(give_up_ns));
			handed_over = total(COUNTER_RX_HANDED_OVER);
			for (size_t i = gone; i < ARRAY_SIZE(far); i++)
				assert_reaches(links[i], far[i], 8);
		} while (total(COUNTER_RX_HANDED_OVER) != handed_over);
	}
}

static void a_process_that_was_moved_needs_no_help_from_a_stopped_one(NO_STATE)
{
	struct process *near = start(NEAR);
	struct process *far[] = { start(FAR), start(FAR), start(FAR) };
	struct link *link = link_to(near, far[2]);

	need_steering(near);
	run_until(far[1]->port.udp->group.place == 1 && far[2]->port.udp->group.place == 2);
	stop(far[0]);
	far[1]->is_stopped = true;
	run_until(far[2]->port.udp->group.place == 0);
	assert_reaches(link, far[2], 8);
}

static void a_datagram_that_the_wrong_process_reads_is_handed_over(NO_STATE)
{
	struct sock_filter always_first = BPF_STMT(BPF_RET | BPF_K, 0);
	const struct sock_fprog program = { 1, &always_first };
	struct process *near = start(NEAR);
	struct process *wrong = start(FAR);
	struct process *right = start(FAR);
	struct link *link = link_to(near, right);

	need_steering(near);
	assert_reaches(link, right, 8);
	assert_int_equal(setsockopt(wrong->port.udp->socket.fd, SOL_SOCKET,
				    SO_ATTACH_REUSEPORT_CBPF, &program, sizeof(program)),
			 0);
	wrong->counters.value[COUNTER_RX_HANDED_OVER] = 0;
	assert_reaches(link, right, UDP_BURST_LIMIT);
	assert_int_equal(wrong->counters.value[COUNTER_RX_HANDED_OVER], 1);
	assert_int_equal(wrong->arrivals, 0);
	assert_reaches(right->last_heard, near, 8);
}

static void a_packet_for_a_host_goes_to_the_process_that_the_device_picks(NO_STATE)
{
	struct process *near = start(NEAR);
	struct process *far[] = { start(FAR), start(FAR), start(FAR) };

	post(link_to(near, far[0]), 256, PACKET_FOR_HOST);
	run_until(far[2]->arrivals == 1);
	assert_int_equal(far[0]->arrivals + far[1]->arrivals, 0);
}

static void a_slots_next_process_gets_nothing_that_was_meant_for_the_last(NO_STATE)
{
	struct process *near = start(NEAR);
	struct process *first = start(FAR);
	struct link *link = link_to(near, first);
	struct process *second;

	assert_reaches(link, first, 8);
	assert_reaches(first->last_heard, near, 8);
	stop(first);
	post(link, 8, 0);
	second = start(FAR);
	second->port.udp->opened_at_ns -= NS_PER_S;
	post(link, 8, PACKET_RESENT);
	run_until(near->renewals == 1);
	assert_true(near->successors_age_ns >= NS_PER_S);
	assert_int_equal(second->arrivals, 0);
	assert_int_equal(second->counters.value[COUNTER_DROP_STRANGER], 1);
	assert_reaches(link, second, 8);
}

/* From a socket of the test's own. */
static void assert_dropped(struct process *to, uint16_t port, const char *hex,
			   enum common_counter reason)
{
	uint64_t before = to->counters.value[reason];
	union udp_sockaddr address;
	socklen_t size = udp_to_sockaddr(&to->port.udp->socket.endpoint, &address);
	struct udp_socket stray;
	uint8_t bytes[64];
	size_t length = bytes_from_hex(bytes, hex);

	assert_int_equal(udp_socket_open(&stray, &(struct udp_endpoint){ loopback(STRAY), port },
					 UDP_EXCLUSIVE),
			 0);
	assert_int_equal(sendto(stray.fd, bytes, length, 0, &address.any, size), length);
	close(stray.fd);
	run_until(to->counters.value[reason] == before + 1);
	assert_int_equal(to->arrivals, 0);
}

static void each_bad_datagram_is_a_counted_drop(NO_STATE)
{
	static const struct {
		const char *hex;
		enum common_counter reason;
	} rows[] = {
		{ "", COUNTER_DROP_MALFORMED },
		{ "02 01 0000 0000 0000 00000001 00000000 0000 0000 0000 0001 00",
		  COUNTER_DROP_MALFORMED },
		{ "01 02 0000 0000 0000 00000001 00000000 0000 0000 0000 0002 00",
		  COUNTER_DROP_MALFORMED },
		{ "01 01 0000 0000 0000 00000001 00000000 0000 0000 0000 ffff 00",
		  COUNTER_DROP_MALFORMED },
		{ "01 01 0000 0000 0000 00000001 00000000 0000 0000 0009 0009 00",
		  COUNTER_DROP_MALFORMED },
		{ "01 01 0000 0000 0000 00000001 00000000 0000 0000 0001 0002 00",
		  COUNTER_DROP_INCOMPLETE },
		{ "01 01 0100 0000 0000 00000001 00000000 0000 0000 0000 0001 00",
		  COUNTER_DROP_UNDELIVERABLE },
		{ "01 01 0001 0000 0000 00000001 00000000 0000 0000 0000 0001 00",
		  COUNTER_DROP_UNDELIVERABLE },
		{ "01 01 0000 0100 0000 00000001 00000000 0000 0000 0000 0001 00",
		  COUNTER_DROP_STRANGER },
		{ "01 01 0000 0000 0000 00000001 00000002 0000 0000 0000 0001 00",
		  COUNTER_DROP_STRANGER },
	};
	struct process *near = start(NEAR);
	uint16_t port = near->port.udp->socket.endpoint.port;

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		assert_dropped(near, port, rows[i].hex, rows[i].reason);
	assert_dropped(near, 9, "01 01 0000 0000 0000 00000001 00000000 0000 0000 0000 0001 00",
		       COUNTER_DROP_STRANGER);
	assert_int_equal(total(COUNTER_RX_DROPS), ARRAY_SIZE(rows) + 1);
	assert_reaches(link_to(start(FAR), near), near, 8);
}

static void the_window_follows_the_peers_buffer_and_its_other_senders(NO_STATE)
{
	struct process *near[] = { start(NEAR), start(NEAR) };
	struct link *links[2];
	struct process *far;

	setenv("VERBSIM_UDP_BUFFER", "65536", 1);
	far = start(FAR);
	unsetenv("VERBSIM_UDP_BUFFER");
	links[0] = link_to(near[0], far);
	links[1] = link_to(near[1], far);
	for (unsigned senders = 1; senders <= 2; senders++) {
		uint64_t give_up_ns = deadline_in_ms(WAIT_LIMIT_MS);
		struct path *path = &links[senders - 1]->path;

		do {
			assert_true(yield_before(give_up_ns));
			for (unsigned i = 0; i < senders; i++)
				assert_reaches(links[i], far, 4096);
			assert_reaches(far->last_heard, near[senders - 1], 8);
		} while (path_limits(path).window != 65536 / senders);
	}
}

static void a_held_ack_goes_when_the_program_does_not_answer_after_all(NO_STATE)
{
	struct process *near = start(NEAR);
	struct process *far = start(FAR);
	struct link *link = link_to(near, far);

	port_wake_for(&near->port, LINK_WAKE_NEVER);
	for (unsigned acks = 1; acks <= 2; acks++) {
		container_of(link, struct udp_link, base)->answers_promptly = true;
		post(link, 0, PACKET_REPLY);
		assert_false(becomes_readable(far->port.udp->socket.fd, 0));
		/* The program goes on polling, or else the thread takes over. */
		if (acks == 2)
			port_wake_for(&near->port, LINK_WAKE_ALWAYS);
		run_until(far->arrivals == acks);
	}
}

/*
 * One host's processes share a local link. Returns the way to `replier`, which has been asked for
 * one reply more than the ring holds, and is stopped. The others have been read.
 */
static struct path *overflow_with_replies(struct process *replier)
{
	struct process *asker = start(NEAR);
	struct link *link = link_to(asker, replier);

	asker->is_stopped = true;
	replier->replies_due = RING_SLOTS + 1;
	assert_reaches(link, replier, 8);
	replier->is_stopped = true;
	asker->is_stopped = false;
	run_until(asker->arrivals >= RING_SLOTS);
	return &link->path;
}

static bool timeout_is_extended(struct path *path)
{
	return !silence_is_loss(path, &(struct silence){ .packets_sent = 1 });
}

static void a_neighbours_silence_is_excused_only_while_its_replies_wait_for_room(NO_STATE)
{
	struct process *replier = start(NEAR);
	struct path *path = overflow_with_replies(replier);

	assert_int_equal(replier->replies_due, 1);
	assert_true(timeout_is_extended(path));
	replier->is_stopped = false;
	run_until(processes[1].arrivals == RING_SLOTS + 1);
	assert_false(timeout_is_extended(path));
}

/* Faults keep what finds no room, so the link never blocks. */
static void a_known_peer_may_be_silent_for_long_unless_our_own_faults_explain_it(NO_STATE)
{
	static const struct fault_rule cut = { .kind = FAULT_PARTITION,
					       .probability = 1,
					       .count = UINT64_MAX,
					       .duration_ns = NEVER_NS };
	static struct fault_set faults;
	struct process *near = start(NEAR);
	struct process *far = start(FAR);
	struct link *link;

	near->port.faults = &faults;
	link = link_to(near, far);
	assert_in_range(silence_min_timeout_ns(&link->path), 1, NS_PER_S);
	assert_reaches(link, far, 8);
	assert_reaches(far->last_heard, near, 8);
	assert_in_range(silence_min_timeout_ns(&link->path), 5 * NS_PER_S, 6 * NS_PER_S);

	assert_int_equal(fault_set_add(&faults, &cut), 0);
	fault_set_evaluate(&faults, clock_now_ns());
	faults_review(link);
	post(link, 8, 0);
	assert_in_range(silence_min_timeout_ns(&link->path), 1, NS_PER_S);
	stop(near);
	fault_set_free(&faults);
}

static void a_reply_that_faults_have_held_excuses_no_later_silence(NO_STATE)
{
	static const struct fault_rule far_off = { .kind = FAULT_LOSS,
						   .start_ns = NEVER_NS,
						   .after_packets = UINT32_MAX };
	static struct fault_set faults;
	struct process *replier = start(NEAR);
	struct path *path;

	replier->port.faults = &faults;
	assert_int_equal(fault_set_add(&faults, &far_off), 0);
	path = overflow_with_replies(replier);
	assert_true(replier->last_heard->is_faulty);
	assert_int_equal(replier->replies_due, 0);
	replier->is_stopped = false;
	run_until(processes[1].arrivals == RING_SLOTS + 1);
	assert_false(timeout_is_extended(path));
	fault_set_free(&faults);
}

static void a_silence_is_excused_while_replies_wait_on_the_peers_own_link(NO_STATE)
{
	struct process *asker = start(NEAR);
	struct process *replier = start(NEAR);
	struct link *out = link_to(asker, replier);
	struct link *back = link_to(replier, asker);

	post(out, 8, 0);
	post(back, 8, PACKET_REPLY);
	replier->port.listener.on_ready(&replier->port.listener);
	port_poll(&replier->port);
	assert_int_equal(replier->arrivals, 1);
	assert_true(timeout_is_extended(&out->path));
	asker->port.listener.on_ready(&asker->port.listener);
	assert_true(timeout_is_extended(&out->path));
	run_until(asker->arrivals == 1);
	assert_false(timeout_is_extended(&out->path));
}

/* Leaves a run of packets waiting for `asker`, whose polls now take one packet each. */
static void flood_after_an_exchange(struct process *asker, struct process *replier)
{
	struct link *link = link_to(asker, replier);

	for (unsigned round = 0; round < 20; round++) {
		assert_reaches(link, replier, 8);
		assert_reaches(replier->last_heard, asker, 8);
	}
	asker->arrivals = 0;
	replier->replies_due = PORT_BATCH_LIMIT;
	send_replies(replier->last_heard);
	post(link, 8, 0);
	port_poll(&asker->port);
	assert_int_equal(asker->arrivals, 1);
}

static void polls_go_back_to_batches_when_an_exchange_becomes_a_stream(NO_STATE)
{
	struct process *asker = start(NEAR);

	flood_after_an_exchange(asker, start(NEAR));
	port_poll(&asker->port);
	port_poll(&asker->port);
	assert_int_equal(asker->arrivals, PORT_BATCH_LIMIT);
}

static void the_look_before_a_sleep_takes_a_whole_batch_even_in_an_exchange(NO_STATE)
{
	struct process *asker = start(NEAR);

	flood_after_an_exchange(asker, start(NEAR));
	assert_true(port_wake_for(&asker->port, LINK_WAKE_ALWAYS));
	port_poll(&asker->port);
	assert_int_equal(asker->arrivals, PORT_BATCH_LIMIT);
}

static int join_fabric(void **state)
{
	struct user_error user_error;

	(void)state;
	pattern_fill(message, sizeof(message), 1);
	return fabric_directory_join(&fabric, "./fabric", &user_error) < 0 ||
	       reactor_open(&reactor);
}

#define LINK_TEST(function) cmocka_unit_test_teardown(function, stop_all)

int main(void)
{
	const struct CMUnitTest tests[] = {
		LINK_TEST(datagrams_are_steered_to_their_process_even_after_others_leave),
		LINK_TEST(a_process_that_was_moved_needs_no_help_from_a_stopped_one),
		LINK_TEST(a_datagram_that_the_wrong_process_reads_is_handed_over),
		LINK_TEST(a_packet_for_a_host_goes_to_the_process_that_the_device_picks),
		LINK_TEST(a_slots_next_process_gets_nothing_that_was_meant_for_the_last),
		LINK_TEST(each_bad_datagram_is_a_counted_drop),
		LINK_TEST(the_window_follows_the_peers_buffer_and_its_other_senders),
		LINK_TEST(a_held_ack_goes_when_the_program_does_not_answer_after_all),
		LINK_TEST(a_neighbours_silence_is_excused_only_while_its_replies_wait_for_room),
		LINK_TEST(a_known_peer_may_be_silent_for_long_unless_our_own_faults_explain_it),
		LINK_TEST(a_reply_that_faults_have_held_excuses_no_later_silence),
		LINK_TEST(a_silence_is_excused_while_replies_wait_on_the_peers_own_link),
		LINK_TEST(polls_go_back_to_batches_when_an_exchange_becomes_a_stream),
		LINK_TEST(the_look_before_a_sleep_takes_a_whole_batch_even_in_an_exchange),
	};

	return cmocka_run_group_tests(tests, join_fabric, NULL);
}
