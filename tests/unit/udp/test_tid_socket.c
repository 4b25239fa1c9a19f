/*
 * A TID socket between two ports, under a device that takes one packet into one buffer. Trains are
 * made by hand, so that any piece can be missing, repeated or another packet's. It runs under
 * ./network.
 */
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "link/udp/native.h"
#include "link/udp/tid_socket.h"
#include "nic/hfi1/address.h"
#include "rundir/directory.h"
#include "support/bytes.h"
#include "support/suite.h"
#include "support/waiting.h"

enum {
	ROOM = 1472,
	PIECE = ROOM - sizeof(struct udp_native_header),
	HEADER = 4,
	PIECES = 12,
	LENGTH = PIECES * PIECE - HEADER,
	GUARD = 4096,
	/* Added to a piece's index, this picks it from a packet that nobody is waiting for. */
	STALE = 100,
};

static struct fabric_config fabric = { .link = FABRIC_LINK_UDP };
static struct reactor reactor;
static uint8_t message[LENGTH];
static uint8_t stale_message[LENGTH];

static struct rig {
	struct port sender;
	struct port receiver;
	struct counters counters;
	struct link *link;
	struct tid_socket tid_socket;
	size_t landing_length;
	bool is_granted;
	bool refuses;
	unsigned arrivals;
	uint8_t before[GUARD];
	uint8_t target[LENGTH];
	uint8_t after[GUARD];
} rig;

static bool is_expected(const struct rx_packet *rx_packet)
{
	return rig.is_granted && rx_packet->payload_length == LENGTH &&
	       !memcmp(rx_packet->header, "next", HEADER);
}

static struct iovec aim(const struct tid_socket *tid_socket, const struct rx_packet *rx_packet)
{
	(void)tid_socket;
	return (struct iovec){ rig.target, is_expected(rx_packet) ? rig.landing_length : 0 };
}

static bool is_awaited(const struct tid_socket *tid_socket)
{
	return tid_socket == &rig.tid_socket && rig.is_granted;
}

static int adopt(struct link *link)
{
	link->device_state = &rig;
	return 0;
}

static void ignore(struct link *link)
{
	(void)link;
}

static void receive(struct link *link, const struct rx_packet *rx_packet)
{
	rig.arrivals++;
	if (rig.refuses || !is_expected(rx_packet))
		return;
	assert_true(link->path.ops->place(&link->path, rx_packet,
					  &(struct iovec){ rig.target, LENGTH }, 1));
	rig.is_granted = false;
}

static void open_port(struct port *port, uint8_t host)
{
	static const struct port_ops ops = {
		.adopt = adopt,
		.forget = ignore,
		.receive = receive,
		.resume = ignore,
		.repeat_replies = ignore,
	};

	*port = (struct port){ .ops = &ops,
			       .fabric = &fabric,
			       .counters = &rig.counters,
			       .address = hfi1_address_of_lid(host),
			       .slot_count = 2,
			       .network = &hfi1_network,
			       .host.s6_addr = { [10] = 0xff, 0xff, 127, 0, 0, host } };
	assert_int_equal(port_open(port, &reactor), 0);
}

static void await(struct tid_socket *tid_socket)
{
	tid_socket->aim = aim;
	tid_socket->is_awaited = is_awaited;
	tid_socket_await(&rig.link->path, tid_socket);
	assert_int_not_equal(tid_socket->number, 0);
}

static int set_up(void **state)
{
	(void)state;
	rig = (struct rig){ .landing_length = LENGTH, .is_granted = true };
	open_port(&rig.sender, 2);
	open_port(&rig.receiver, 3);
	assert_int_equal(link_create(&rig.receiver, &rig.sender.address, 0, 0, &rig.link), 0);
	await(&rig.tid_socket);
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	port_close(&rig.sender);
	port_close(&rig.receiver);
	assert_zeroed(rig.before, GUARD);
	assert_zeroed(rig.after, GUARD);
	return 0;
}

static void add_piece(struct udp_batch *train, unsigned index, uint16_t from_slot)
{
	static struct udp_batch whole;
	bool is_stale = index >= STALE;
	const struct udp_label label = { .from_slot = from_slot,
					 .from_incarnation = 1,
					 .serial = is_stale };
	const struct packet packet = {
		.header = is_stale ? "gone" : "next",
		.header_length = HEADER,
		.payload = &(struct iovec){ is_stale ? stale_message : message, LENGTH },
		.payload_parts = 1,
		.payload_length = LENGTH,
	};
	const struct iovec *parts;

	udp_batch_clear(&whole);
	udp_native_framing.cut(&whole, &label, &packet, ROOM);
	parts = &whole.parts[whole.datagrams[index % STALE].first_part];
	udp_batch_begin(train);
	udp_batch_copy(train, parts[0].iov_base, parts[0].iov_len);
	udp_batch_take(train, &(struct udp_cursor){ .part = &parts[1] }, parts[1].iov_len);
}

static void send_from(struct udp_socket *sock, uint16_t slot, const unsigned *pieces, size_t count)
{
	static struct udp_batch train;
	const struct udp_endpoint to = { rig.receiver.host, rig.tid_socket.number };

	udp_batch_clear(&train);
	for (size_t i = 0; i < count; i++)
		add_piece(&train, pieces[i], slot);
	assert_int_equal(udp_socket_send(sock, &to, &udp_native_framing, &train), 0);
}

#define PIECE_LIST(...) (unsigned[]){ __VA_ARGS__ }, ARRAY_SIZE(((unsigned[]){ __VA_ARGS__ }))
#define SEND(...) send_from(&rig.sender.udp->socket, 0, PIECE_LIST(__VA_ARGS__))
#define ALL 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11

static bool take_turn(void)
{
	reactor_dispatch(&reactor);
	port_poll(&rig.receiver);
	return true;
}

#define run_until(condition) wait_until(take_turn() && (condition))

static uint64_t count_of(enum common_counter counter)
{
	return rig.counters.value[counter];
}

static void assert_arrives_with_copies(uint64_t copied_bytes)
{
	run_until(!rig.is_granted);
	assert_memory_equal(rig.target, message, LENGTH);
	assert_int_equal(count_of(COUNTER_RX_COPIED_BYTES), copied_bytes);
}

static void assert_holds_only_pieces(unsigned count)
{
	size_t length = count ? count * PIECE - HEADER : 0;

	assert_memory_equal(rig.target, message, length);
	assert_zeroed(rig.target + length, LENGTH - length);
}

static void a_packet_lands_in_however_many_trains_it_comes(NO_STATE)
{
	SEND(0, 1, 2);
	SEND(3, 4, 5, 6, 7);
	SEND(8, 9, 10, 11);
	assert_arrives_with_copies(0);
}

static void what_is_not_aimed_at_is_copied(NO_STATE)
{
	rig.landing_length = LENGTH - 2000;
	SEND(ALL);
	assert_arrives_with_copies(2000);
}

static void pieces_behind_a_lost_one_leave_no_trace(NO_STATE)
{
	SEND(0, 1, 3, 4, 5);
	run_until(count_of(COUNTER_DROP_INCOMPLETE) == 3);
	assert_holds_only_pieces(2);
	SEND(ALL);
	assert_arrives_with_copies(0);
}

static void a_repeated_piece_is_passed_over(NO_STATE)
{
	SEND(0, 1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11);
	run_until(!rig.is_granted);
	assert_memory_equal(rig.target, message, LENGTH);
	assert_int_equal(count_of(COUNTER_RX_DUPLICATES), 1);
	assert_in_range(count_of(COUNTER_RX_COPIED_BYTES), 0, (PIECES - 2) * PIECE);
}

static void another_packets_pieces_leave_no_trace(NO_STATE)
{
	SEND(STALE, STALE + 1);
	SEND(0, 1, STALE + 2, STALE + 3);
	run_until(count_of(COUNTER_DROP_INCOMPLETE) == 3);
	assert_holds_only_pieces(2);
}

static void other_senders_get_nothing_in(NO_STATE)
{
	struct udp_socket stray;

	assert_int_equal(udp_socket_open(&stray, &(struct udp_endpoint){ rig.sender.host, 0 },
					 UDP_EXCLUSIVE),
			 0);
	send_from(&stray, 0, PIECE_LIST(ALL));
	close(stray.fd);
	send_from(&rig.sender.udp->socket, 1, PIECE_LIST(ALL));
	run_until(count_of(COUNTER_DROP_STRANGER) == PIECES);
	assert_int_equal(rig.arrivals, 0);
	assert_int_equal(rig.tid_socket.arrivals, 0);
	assert_holds_only_pieces(0);
}

static void a_packet_out_of_sequence_shows_that_the_socket_works(NO_STATE)
{
	SEND(STALE, STALE + 1);
	run_until(rig.tid_socket.arrivals == 2);
	assert_holds_only_pieces(0);
}

static void a_packet_that_the_device_drops_is_wiped(NO_STATE)
{
	rig.refuses = true;
	/* So that the target is zero afterwards only if the packet was placed and then wiped. */
	memset(rig.target, 0xff, LENGTH);
	SEND(ALL);
	run_until(rig.arrivals);
	assert_zeroed(rig.target, LENGTH);
	assert_holds_only_pieces(0);
}

static void nothing_more_lands_once_the_grant_is_withdrawn(NO_STATE)
{
	SEND(0, 1, 2);
	run_until(rig.tid_socket.arrivals == 3);
	assert_memory_equal(rig.target, message, 3 * PIECE - HEADER);
	rig.is_granted = false;
	memset(rig.target, 0, LENGTH);
	SEND(3, 4, 5, 6, 7, 8, 9, 10, 11);
	run_until(count_of(COUNTER_DROP_INCOMPLETE) == 1 + 9);
	assert_holds_only_pieces(0);
}

static void the_longest_idle_tid_socket_makes_room_for_a_new_one(NO_STATE)
{
	static struct tid_socket others[UDP_TID_SOCKET_LIMIT];

	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		others[i] = (struct tid_socket){ 0 };
		await(&others[i]);
		take_turn();
	}
	assert_int_equal(others[0].number, 0);
	assert_int_not_equal(others[1].number, 0);
	SEND(ALL);
	assert_arrives_with_copies(0);
}

static int set_up_for_lone_pieces(void **state)
{
	set_up(state);
	rig.sender.udp->socket.has_gso = false;
	return 0;
}

static int join_fabric(void **state)
{
	struct user_error user_error;

	(void)state;
	pattern_fill(message, LENGTH, 1);
	pattern_fill(stale_message, LENGTH, 2);
	return fabric_directory_join(&fabric, "./fabric", &user_error) < 0 ||
	       reactor_open(&reactor);
}

#define TID_SOCKET_TEST(function)                                                                  \
	cmocka_unit_test_setup_teardown(function, set_up, tear_down),                              \
		cmocka_unit_test_setup_teardown(function, set_up_for_lone_pieces, tear_down)

static bool can_peek_into_trains(void)
{
	int probe = socket(AF_INET, SOCK_DGRAM, 0);
	bool can = !setsockopt(probe, SOL_SOCKET, SO_PEEK_OFF, &(int){ 0 }, sizeof(int));

	close(probe);
	return can;
}

int main(void)
{
	struct CMUnitTest tests[] = {
		TID_SOCKET_TEST(a_packet_lands_in_however_many_trains_it_comes),
		TID_SOCKET_TEST(what_is_not_aimed_at_is_copied),
		TID_SOCKET_TEST(pieces_behind_a_lost_one_leave_no_trace),
		TID_SOCKET_TEST(a_repeated_piece_is_passed_over),
		TID_SOCKET_TEST(another_packets_pieces_leave_no_trace),
		TID_SOCKET_TEST(other_senders_get_nothing_in),
		TID_SOCKET_TEST(a_packet_out_of_sequence_shows_that_the_socket_works),
		TID_SOCKET_TEST(a_packet_that_the_device_drops_is_wiped),
		TID_SOCKET_TEST(nothing_more_lands_once_the_grant_is_withdrawn),
		TID_SOCKET_TEST(the_longest_idle_tid_socket_makes_room_for_a_new_one),
	};

	if (can_peek_into_trains())
		return cmocka_run_group_tests(tests, join_fabric, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(tests); i++)
		if (tests[i].setup_func == set_up)
			tests[i].name = NULL;
	puts("skipped: without SO_PEEK_OFF, as under qemu-user, only lone pieces are placed");
	return cmocka_run_group_tests(tests, join_fabric, NULL) ? 1 : 77;
}
