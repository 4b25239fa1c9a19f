/* InfiniBand's headers, byte for byte. */
#include "sim/rc_script.h"

/* The captures are of Linux's Soft-RoCE, from the BTH to the end of the headers. */
#define CAPTURED_UD_SEND "6430ffff 00000101 00000000 11111111 00000011"
#define CAPTURED_RC_ACK "1100ffff 00000100 00000000 1f000001"

#define FLUSH "1c00ffff 00000100 00000000 00000001 0000000000001000 00000002 00000008"

static bool parse_hex(const char *hex, uint32_t payload_length, struct ib_packet *packet)
{
	uint8_t bytes[PACKET_HEADER_LIMIT];
	struct rx_packet rx_packet = { .header = bytes, .payload_length = payload_length };
	bool is_packet;

	rx_packet.header_length = (uint8_t)bytes_from_hex(bytes, hex);
	is_packet = ib_parse(NULL, &rx_packet, packet);
	packet->rx_packet = NULL;
	return is_packet;
}

static void assert_header(const struct sim_record *record, const char *hex)
{
	uint8_t bytes[PACKET_HEADER_LIMIT];

	assert_int_equal(record->header_length, bytes_from_hex(bytes, hex));
	assert_hex(record->header, hex);
}

/* The headers give these bytes, and the bytes parse to headers that give them again. */
static void assert_wire(struct ib_headers headers, uint32_t payload_length, const char *hex)
{
	struct sim_network *network = &rc_rig_create()->network;
	struct iovec part = { suite_alloc(payload_length + 1), payload_length };
	struct packet packet = { .payload = &part,
				 .payload_parts = 1,
				 .payload_length = payload_length };
	struct ib_packet parsed = { 0 };

	headers.pkey = IB_DEFAULT_PKEY;
	assert_true(ib_send(&network->ends[0].path, &headers, &packet));
	assert_header(sim_sent(network, 0, 0), hex);
	assert_true(parse_hex(hex, payload_length, &parsed));
	assert_true(ib_send(&network->ends[0].path, &parsed.headers, &packet));
	assert_header(sim_sent(network, 0, 1), hex);
}

static void a_ud_send_matches_the_capture(NO_STATE)
{
	assert_wire((struct ib_headers){ .opcode = IB_OP_UD_SEND,
					 .dest_qpn = 0x101,
					 .qkey = 0x11111111,
					 .src_qpn = 0x11 },
		    strlen("hello"), CAPTURED_UD_SEND);
}

static void a_responders_first_ack_matches_the_capture(NO_STATE)
{
	struct rc_node *node = rc_rig_connect(rc_rig_create(), rc_rig_attr(), 0, 1);

	post(node, IB_SEND, 8);
	script_succeed(node);
	assert_header(sim_sent(network_of(node), 1, 0), CAPTURED_RC_ACK);
}

static void extension_headers_follow_in_order_and_big_endian(NO_STATE)
{
	struct ib_headers headers = {
		.opcode = IB_OP_WRITE_ONLY_IMM,
		.is_solicited = true,
		.ack_req = true,
		.dest_qpn = 0x010203,
		.psn = 0x040506,
		.address = 0x1112131415161718,
		.rkey = 0x21222324,
		.length = 2,
		.immediate = 0x31323334,
		.operand = 0x4142434445464748,
		.compare = 0x5152535455565758,
		.syndrome = IB_ACK_WITHOUT_CREDITS,
		.msn = 0x616263,
	};

	assert_wire(headers, 2,
		    "0ba0ffff 00010203 80040506 1112131415161718 21222324 00000002 31323334");
	headers.is_solicited = false;
	headers.opcode = IB_OP_COMPARE_SWAP;
	assert_wire(headers, 0,
		    "1300ffff 00010203 80040506 1112131415161718 21222324 "
		    "4142434445464748 5152535455565758");
	headers.ack_req = false;
	headers.opcode = IB_OP_ATOMIC_ACK;
	assert_wire(headers, 0, "1200ffff 00010203 00040506 1f616263 4142434445464748");
}

static void a_flush_has_its_feth_first_and_an_atomic_write_has_a_payload(NO_STATE)
{
	struct ib_headers headers = {
		.opcode = IB_OP_FLUSH,
		.dest_qpn = 0x010203,
		.psn = 0x040506,
		.address = 0x1112131415161718,
		.rkey = 0x21222324,
		.length = 8,
		.immediate = field_prep(IB_FETH_SELECTIVITY, 1) | field_prep(IB_FETH_PLACEMENT, 2),
	};

	assert_wire(headers, 0,
		    "1c00ffff 00010203 00040506 00000012 1112131415161718 21222324 00000008");
	headers.opcode = IB_OP_ATOMIC_WRITE;
	assert_wire(headers, 8, "1d00ffff 00010203 00040506 1112131415161718 21222324 00000008");
}

static void roce_v1_is_marked_by_a_reserved_bit_of_the_bth(NO_STATE)
{
	struct ib_headers headers = { .opcode = IB_OP_SEND_ONLY, .dest_qpn = 0x010203 };

	assert_wire(headers, 4, "0400ffff 00010203 00000000");
	headers.gid_type = IB_GID_ROCE_V1;
	assert_wire(headers, 4, "0400ffff 10010203 00000000");
}

static void what_is_no_packet_does_not_parse(NO_STATE)
{
	struct ib_packet packet;

	assert_true(parse_hex(CAPTURED_RC_ACK, 0, &packet));
	assert_false(parse_hex(CAPTURED_RC_ACK, 4, &packet));
	assert_false(parse_hex(CAPTURED_RC_ACK " 00", 0, &packet));
	assert_false(parse_hex("1100ffff 00000100 00000000", 0, &packet));
	assert_false(parse_hex("1101ffff 00000100 00000000 1f000001", 0, &packet)); /* version */
	assert_false(parse_hex("1500ffff 00000100 00000000", 0, &packet));          /* opcode */
	assert_true(parse_hex(FLUSH, 0, &packet));
	assert_false(parse_hex(FLUSH, 4, &packet));
	assert_false(parse_hex("", 0, &packet));
}

static void timer_codes_follow_the_specifications_tables(NO_STATE)
{
	static const uint32_t rnr_us[] = {
		655360, 10,    20,    30,    40,    60,     80,     120,    160,    240,    320,
		480,    640,   960,   1280,  1920,  2560,   3840,   5120,   7680,   10240,  15360,
		20480,  30720, 40960, 61440, 81920, 122880, 163840, 245760, 327680, 491520,
	};

	for (unsigned code = 0; code < ARRAY_SIZE(rnr_us); code++)
		assert_int_equal(ib_rnr_delay_ns(code), rnr_us[code] * NS_PER_US);
	assert_int_equal(ib_timeout_ns(14), 67108864);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_ud_send_matches_the_capture),
		TEST(a_responders_first_ack_matches_the_capture),
		TEST(extension_headers_follow_in_order_and_big_endian),
		TEST(a_flush_has_its_feth_first_and_an_atomic_write_has_a_payload),
		TEST(roce_v1_is_marked_by_a_reserved_bit_of_the_bth),
		TEST(what_is_no_packet_does_not_parse),
		TEST(timer_codes_follow_the_specifications_tables),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
