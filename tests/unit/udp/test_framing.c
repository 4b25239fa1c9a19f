/* Packets as datagrams: RoCEv2 against Soft-RoCE's own bytes, and our header, pieces and window. */
#include "link/udp/assembly.h"
#include "link/udp/batch.h"
#include "link/udp/native.h"
#include "link/udp/window.h"
#include "nic/rocev2/icrc.h"
#include "nic/rocev2/udp.h"
#include "support/bytes.h"
#include "support/suite.h"
#include "transport/ib/wire.h"
#include "util/clock.h"

/* UDP payloads captured from Linux's Soft-RoCE, on their way from 192.0.2.2 to 192.0.2.1. */
#define RXE_HELLO "6430ffff 00000101 00000000 11111111 00000011 68656c6c6f 000000 b4d0202a"
#define RXE_ACK "1100ffff 00000100 00000000 1f000001 21ec61e6"
#define HOST(last)                                                                                 \
	{                                                                                          \
		.s6_addr = { [10] = 0xff, 0xff, 192, 0, 2, last }                                  \
	}

static const struct udp_endpoints hello_endpoints = { { HOST(2), 0xdf94 },
						      { HOST(1), 4791 },
						      0xf07e };
static const struct udp_endpoints ack_endpoints = { { HOST(2), 0xd200 },
						    { HOST(1), 4791 },
						    0xf13d };

static struct udp_batch batch;
static uint8_t message[UDP_BURST_LIMIT];
static uint8_t wire[UDP_BATCH_DATAGRAMS][4200];
static struct counters counters;

static int prepare(void **state)
{
	(void)state;
	pattern_fill(message, sizeof(message), 1);
	return 0;
}

/* Reads a datagram's parts into `wire`, as the kernel would. */
static void gather(unsigned index)
{
	const struct udp_datagram *datagram = &batch.datagrams[index];
	const struct iovec *part = &batch.parts[datagram->first_part];
	uint8_t *to = wire[index];

	for (unsigned n = 0; n < datagram->part_count; n++)
		to = mempcpy(to, part[n].iov_base, part[n].iov_len);
}

/* Leaves the datagrams in `wire`. The payload comes from `message`, in two uneven parts. */
static void cut(const struct udp_framing *framing, const void *header, uint8_t header_length,
		uint32_t length, uint32_t room)
{
	static const struct udp_label label = { 3, 5, 7, 9, 11, 13, 16384 };
	const struct iovec parts[] = { { message, length / 3 },
				       { message + length / 3, length - length / 3 } };
	const struct packet packet = { .header = header,
				       .header_length = header_length,
				       .payload = parts,
				       .payload_parts = 2,
				       .payload_length = length };

	udp_batch_clear(&batch);
	framing->cut(&batch, &label, &packet, room);
	for (unsigned i = 0; i < batch.datagram_count; i++) {
		const struct udp_datagram *datagram = &batch.datagrams[i];
		const struct iovec *part = &batch.parts[datagram->first_part];

		assert_in_range(datagram->length, 1, room);
		if (framing->seal)
			framing->seal(&hello_endpoints, part, datagram->part_count,
				      datagram->length);
		gather(i);
	}
}

static struct udp_piece parse(const struct udp_framing *framing, unsigned index)
{
	struct udp_piece piece;

	assert_int_equal(framing->parse(&hello_endpoints, wire[index],
					batch.datagrams[index].length, &piece),
			 UDP_VALID);
	return piece;
}

static void a_roce_packet_is_byte_for_byte_soft_roces(NO_STATE)
{
	const struct ib_headers headers = { .opcode = IB_OP_UD_SEND,
					    .pkey = IB_DEFAULT_PKEY,
					    .dest_qpn = 0x101,
					    .qkey = 0x11111111,
					    .src_qpn = 0x11 };
	uint8_t header[PACKET_HEADER_LIMIT];

	memcpy(message, "hello", sizeof("hello"));
	cut(&roce_udp_framing, header, ib_put_headers(header, &headers, 5), 5, 1472);
	pattern_fill(message, sizeof(message), 1);
	assert_int_equal(batch.datagrams[0].length, 32);
	assert_hex(wire[0], RXE_HELLO);
}

static void the_icrc_fits_a_payload_that_changes_while_it_is_sent(NO_STATE)
{
	const struct ib_headers headers = { .opcode = IB_OP_UD_SEND, .pkey = IB_DEFAULT_PKEY };
	const uint32_t length = 1024;
	uint8_t header[PACKET_HEADER_LIMIT];

	cut(&roce_udp_framing, header, ib_put_headers(header, &headers, length), length, 1472);
	pattern_fill(message, sizeof(message), 2);
	gather(0);
	pattern_fill(message, sizeof(message), 1);
	parse(&roce_udp_framing, 0);
}

static enum udp_parse_result judge(struct udp_endpoints endpoints, const uint8_t *bytes,
				   size_t length)
{
	struct udp_piece piece;

	endpoints.ip_id = 0;
	return roce_udp_framing.parse(&endpoints, bytes, length, &piece);
}

static void soft_roces_packets_pass_though_their_ip_id_is_unknown(NO_STATE)
{
	uint8_t bytes[64];

	assert_int_equal(judge(hello_endpoints, bytes, bytes_from_hex(bytes, RXE_HELLO)),
			 UDP_VALID);
	assert_int_equal(judge(ack_endpoints, bytes, bytes_from_hex(bytes, RXE_ACK)), UDP_VALID);
	assert_int_equal(judge(hello_endpoints, bytes, bytes_from_hex(bytes, RXE_ACK)),
			 UDP_CORRUPT);
}

static void any_flipped_bit_fails_but_for_those_that_routers_may_set(NO_STATE)
{
	uint8_t bytes[64];
	size_t length = bytes_from_hex(bytes, RXE_HELLO);

	for (size_t bit = 0; bit < 8 * length; bit++) {
		bytes[bit / 8] ^= 1 << bit % 8;
		assert_int_equal(judge(hello_endpoints, bytes, length) == UDP_VALID, bit / 8 == 4);
		bytes[bit / 8] ^= 1 << bit % 8;
	}
	while (length--)
		assert_int_not_equal(judge(hello_endpoints, bytes, length), UDP_VALID);
}

/* `opcodes` are those of the first packet, the middle ones and the last. */
static void assert_burst(uint8_t opcode, uint32_t length, const uint8_t opcodes[3])
{
	const struct ib_headers burst = { .opcode = opcode,
					  .psn = 0xfffffe,
					  .burst_mtu = 1,
					  .ack_req = true,
					  .immediate = 77,
					  .length = length };
	uint8_t header[PACKET_HEADER_LIMIT];

	cut(&roce_udp_framing, header, ib_put_headers(header, &burst, length), length, 1472);
	assert_int_equal(batch.datagram_count, (length + 255) / 256);
	for (unsigned i = 0; i < batch.datagram_count; i++) {
		struct udp_piece piece = parse(&roce_udp_framing, i);
		struct rx_packet rx_packet = { .header = piece.bytes,
					       .payload_length = piece.length - piece.header_length,
					       .header_length = piece.header_length };
		bool is_last = i + 1 == batch.datagram_count;
		struct ib_packet packet;

		assert_true(ib_parse(NULL, &rx_packet, &packet));
		assert_int_equal(packet.headers.opcode, opcodes[(i > 0) + is_last]);
		assert_int_equal(packet.headers.psn, (burst.psn + i) & 0xffffff);
		assert_int_equal(packet.headers.burst_mtu, 0);
		assert_int_equal(packet.headers.ack_req, is_last);
		assert_int_equal(packet.payload_length, is_last ? length - 256 * i : 256);
		assert_memory_equal(piece.bytes + piece.header_length, message + (size_t)256 * i,
				    packet.payload_length);
	}
}

static void a_burst_becomes_the_packets_that_it_stands_for(NO_STATE)
{
	assert_burst(IB_OP_WRITE_ONLY_IMM, 1001, (uint8_t[]){ 0x06, 0x07, 0x09 });
	assert_burst(IB_OP_SEND_FIRST, UDP_BURST_LIMIT, (uint8_t[]){ 0x00, 0x01, 0x01 });
	assert_burst(IB_OP_SEND_LAST_IMM, 770, (uint8_t[]){ 0x01, 0x01, 0x03 });
	assert_burst(IB_OP_READ_RESPONSE_ONLY, 1023, (uint8_t[]){ 0x0d, 0x0e, 0x0f });
}

static void our_header_has_the_documented_layout(NO_STATE)
{
	struct udp_piece piece;

	cut(&udp_native_framing, "head", 4, 0, 1472);
	assert_hex(wire[0], "01 04 0005 0003 000b 00000007 00000009 0010 000d 0000 0004 68656164");
	for (size_t length = 0; length < 40; length++)
		assert_int_equal(udp_native_framing.parse(NULL, wire[0], length, &piece),
				 length == 28 ? UDP_VALID : UDP_MALFORMED);
	wire[0][0]++;
	assert_int_equal(udp_native_framing.parse(NULL, wire[0], 28, &piece), UDP_OTHER_VERSION);
}

/* Returns whether that ended the packet, which must then be whole. */
static bool add(struct udp_assembly *assembly, unsigned index)
{
	static uint8_t placed[UDP_BURST_LIMIT];
	struct udp_piece piece = parse(&udp_native_framing, index);
	struct rx_packet rx_packet;

	if (!udp_assembly_add(assembly, &piece, &counters, &rx_packet))
		return false;
	assert_memory_equal(rx_packet.header, "head", 4);
	memset(placed, 0, sizeof(placed));
	udp_assembly_place(
		assembly,
		(struct iovec[]){ { placed, 1 }, { placed + 1, rx_packet.payload_length - 1 } }, 2);
	assert_memory_equal(placed, message, rx_packet.payload_length);
	return true;
}

static void pieces_make_a_packet_whether_or_not_their_buffers_last(NO_STATE)
{
	struct udp_assembly assembly = { 0 };

	for (unsigned train = 1; train < 200; train *= 3) {
		cut(&udp_native_framing, "head", 4, UDP_BURST_LIMIT, UDP_SMALLEST_MTU - 48);
		for (unsigned i = 0; i < batch.datagram_count; i++) {
			assert_int_equal(add(&assembly, i), i + 1 == batch.datagram_count);
			if (i % train)
				continue;
			udp_assembly_keep(&assembly, &counters);
			memset(wire, 0, (i + 1) * sizeof(wire[0]));
		}
	}
	udp_assembly_reset(&assembly);
}

static void a_gap_loses_the_packet_and_a_repeated_piece_does_not(NO_STATE)
{
	struct udp_assembly assembly = { 0 };

	counters = (struct counters){ 0 };
	cut(&udp_native_framing, "head", 4, 4000, 1472);
	assert_false(add(&assembly, 0) || add(&assembly, 2));
	assert_int_equal(counters.value[COUNTER_DROP_INCOMPLETE], 1);
	assert_false(add(&assembly, 0) || add(&assembly, 1) || add(&assembly, 1));
	assert_true(add(&assembly, 2));
	assert_false(add(&assembly, 2));
}

static void the_window_halves_once_for_a_loss_and_grows_back_to_its_limit(NO_STATE)
{
	const struct packet fresh = { .payload_length = 4096 };
	const struct packet resent = { .payload_length = 4096, .flags = PACKET_RESENT };
	struct udp_window window;

	udp_window_init(&window, 100000);
	assert_int_equal(udp_window_size(&window), 100000);
	for (int i = 0; i < 20; i++)
		udp_window_note_sent(&window, &resent, 0);
	assert_int_equal(udp_window_size(&window), 50000);
	for (int i = 0; i < 1000; i++)
		udp_window_note_sent(&window, &fresh, 0);
	assert_int_equal(udp_window_size(&window), 100000);
}

static void a_resend_ends_bursts_until_much_has_passed_without_one(NO_STATE)
{
	const struct packet fresh = { .payload_length = 4096 };
	struct udp_window window;

	udp_window_init(&window, UINT32_MAX);
	udp_window_note_packet(&window, &(struct packet){ .flags = PACKET_RESENT });
	for (int i = 0; i < 16; i++) {
		assert_in_range(udp_window_burst_limit(&window), 0, fresh.payload_length);
		udp_window_note_packet(&window, &fresh);
	}
	for (int i = 0; i < 1000; i++)
		udp_window_note_packet(&window, &fresh);
	assert_int_equal(udp_window_burst_limit(&window), UDP_BURST_LIMIT);
}

static void busy_senders_share_the_window_until_they_fall_idle(NO_STATE)
{
	struct packet packet = { .payload_length = 4096 };
	struct udp_window window;

	udp_window_init(&window, 100000);
	for (packet.sender = 0; packet.sender < 4; packet.sender++)
		udp_window_note_sent(&window, &packet, 0);
	assert_int_equal(udp_window_size(&window), 25000);
	udp_window_note_sent(&window, &packet, NS_PER_S);
	assert_int_equal(udp_window_size(&window), 100000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_roce_packet_is_byte_for_byte_soft_roces),
		cmocka_unit_test(the_icrc_fits_a_payload_that_changes_while_it_is_sent),
		cmocka_unit_test(soft_roces_packets_pass_though_their_ip_id_is_unknown),
		cmocka_unit_test(any_flipped_bit_fails_but_for_those_that_routers_may_set),
		cmocka_unit_test(a_burst_becomes_the_packets_that_it_stands_for),
		cmocka_unit_test(our_header_has_the_documented_layout),
		cmocka_unit_test(pieces_make_a_packet_whether_or_not_their_buffers_last),
		cmocka_unit_test(a_gap_loses_the_packet_and_a_repeated_piece_does_not),
		cmocka_unit_test(the_window_halves_once_for_a_loss_and_grows_back_to_its_limit),
		cmocka_unit_test(a_resend_ends_bursts_until_much_has_passed_without_one),
		cmocka_unit_test(busy_senders_share_the_window_until_they_fall_idle),
	};

	return cmocka_run_group_tests(tests, prepare, NULL);
}
