/* The bytes of the connection manager's messages. */
#include <arpa/inet.h>

#include "support/bytes.h"
#include "support/suite.h"
#include "transport/cm/message.h"

#define IDS .transaction = 0x0102030405060708, .sender_id = 0xa1a2a3a4
#define BOTH_IDS IDS, .recipient_id = 0xb1b2b3b4

/* `body` is all that precedes the private data, but for zeros at its end. */
static void assert_encoding(struct cm_message message, const char *attribute, const char *body,
			    size_t private_data_offset)
{
	uint8_t expected[CM_MAD_SIZE] = { 0 };
	uint8_t mad[CM_MAD_SIZE];
	uint8_t again[CM_MAD_SIZE];
	size_t used = bytes_from_hex(expected, "01 07 02 03 0000 0000 0102030405060708");
	size_t private_size;

	used += bytes_from_hex(expected + used, attribute);
	bytes_from_hex(expected + used, body);
	private_size = CM_MAD_SIZE - used - private_data_offset;
	pattern_fill(message.private_data, private_size, 1);
	pattern_fill(expected + used + private_data_offset, private_size, 1);
	cm_encode(&message, mad);
	assert_memory_equal(mad, expected, sizeof(mad));
	assert_int_equal(cm_private_data_size(message.kind), private_size);

	assert_true(cm_decode(mad, &message));
	cm_encode(&message, again);
	assert_memory_equal(again, expected, sizeof(again));
}

static void a_req_has_every_field_in_its_place(NO_STATE)
{
	struct cm_message request = {
		.kind = CM_REQ,
		IDS,
		.ece_vendor = 0xe1e2e3,
		.ece_options = 0xf1f2f3f4,
		.service_id = cm_service_id(0x0106, 7174),
		.guid = 0x1112131415161718,
		.qpn = 0x212223,
		.responder_resources = 3,
		.initiator_depth = 4,
		.recipient_timeout = 20,
		.transport = CM_TRANSPORT_UC,
		.has_flow_control = true,
		.psn = 0x313233,
		.sender_timeout = 16,
		.retry_count = 5,
		.rnr_retry_count = 6,
		.cm_retries = 15,
		.has_srq = true,
		.path = { .local_gid = { [10] = 0xff, 0xff, 192, 0, 2, 1 },
			  .remote_gid = { [10] = 0xff, 0xff, 192, 0, 2, 2 },
			  .local_lid = 0x4142,
			  .remote_lid = 0x4344,
			  .pkey = 0xffff,
			  .flow_label = 0x51525,
			  .mtu = 3,
			  .rate = 16,
			  .traffic_class = 0x68,
			  .hop_limit = 64,
			  .service_level = 9,
			  .ack_timeout = 19 },
	};

	assert_encoding(request, "0010 0000 f1f2f3f4",
			"a1a2a3a4 00e1e2e3 0000000001061c06 1112131415161718 00000000 00000000"
			"21222303 00000004 000000a3 31323385 ffff 36 f8 4142 4344"
			"00000000000000000000ffffc0000201 00000000000000000000ffffc0000202"
			"51525010 68 40 90 98",
			140);
}

static void a_rep_has_every_field_in_its_place(NO_STATE)
{
	struct cm_message reply = {
		.kind = CM_REP,
		BOTH_IDS,
		.ece_vendor = 0xe1e2e3,
		.qpn = 0x212223,
		.psn = 0x313233,
		.responder_resources = 3,
		.initiator_depth = 4,
		.has_flow_control = true,
		.rnr_retry_count = 6,
		.has_srq = true,
		.guid = 0x1112131415161718,
	};

	assert_encoding(reply, "0013 0000 00000000",
			"a1a2a3a4 b1b2b3b4 00000000 212223e1 000000e2 313233e3 03 04 01 d0"
			"1112131415161718",
			36);
}

static void the_short_messages_have_theirs(NO_STATE)
{
	assert_encoding((struct cm_message){ CM_MRA, BOTH_IDS, .subject = CM_ABOUT_REP,
					     .sender_timeout = 24 },
			"0011 0000 00000000", "a1a2a3a4 b1b2b3b4 40 c0", 10);
	assert_encoding((struct cm_message){ CM_REJ, BOTH_IDS, .status = CM_REJECT_NO_LISTENER },
			"0012 0000 00000000", "a1a2a3a4 b1b2b3b4 00 00 0008", 84);
	assert_encoding((struct cm_message){ CM_REJ, IDS, .subject = CM_ABOUT_OTHER,
					     .status = CM_REJECT_TIMEOUT, .guid_length = 8,
					     .guid = 0x1112131415161718 },
			"0012 0000 00000000", "a1a2a3a4 00000000 80 10 0004 1112131415161718", 84);
	assert_encoding((struct cm_message){ CM_RTU, BOTH_IDS }, "0014 0000 00000000",
			"a1a2a3a4 b1b2b3b4", 8);
	assert_encoding((struct cm_message){ CM_DREQ, BOTH_IDS, .qpn = 0x212223 },
			"0015 0000 00000000", "a1a2a3a4 b1b2b3b4 212223", 12);
	assert_encoding((struct cm_message){ CM_DREP, BOTH_IDS }, "0016 0000 00000000",
			"a1a2a3a4 b1b2b3b4", 8);
	assert_encoding((struct cm_message){ CM_SIDR_REQ, IDS, .path.pkey = 0xffff,
					     .service_id = cm_service_id(0x0111, 7174) },
			"0017 0000 00000000", "a1a2a3a4 ffff 0000 0000000001111c06", 16);
	assert_encoding((struct cm_message){ CM_SIDR_REP, BOTH_IDS, .status = CM_SIDR_REJECTED,
					     .qpn = 0x212223, .qkey = 0x01234567,
					     .service_id = cm_service_id(0x0111, 7174) },
			"0018 0000 00000000",
			"b1b2b3b4 02000000 21222300 0000000001111c06 01234567", 96);
}

static void assert_ip_header(const char *source, const char *destination, const char *hex)
{
	struct cm_ip_header header = { .source_port = 0x8123 };
	struct cm_ip_header decoded;
	struct cm_message request = { .kind = CM_REQ };

	assert_int_equal(inet_pton(AF_INET6, source, &header.source), 1);
	assert_int_equal(inet_pton(AF_INET6, destination, &header.destination), 1);
	cm_encode_ip_header(&header, &request);
	assert_hex(request.private_data, hex);
	assert_true(cm_decode_ip_header(&request, &decoded));
	assert_memory_equal(&decoded.source, &header.source, sizeof(header.source));
	assert_memory_equal(&decoded.destination, &header.destination, sizeof(header.destination));
	assert_int_equal(decoded.source_port, header.source_port);

	request.private_data[1] = 0x50;
	assert_false(cm_decode_ip_header(&request, &decoded));
}

static void the_ip_header_carries_either_family(NO_STATE)
{
	assert_ip_header("::ffff:192.0.2.1", "::ffff:192.0.2.2",
			 "00 40 8123 000000000000000000000000c0000201"
			 "000000000000000000000000c0000202");
	assert_ip_header("2001:db8::1", "2001:db8::2",
			 "00 60 8123 20010db8000000000000000000000001"
			 "20010db8000000000000000000000002");
}

static void only_the_cms_own_messages_are_decoded(NO_STATE)
{
	struct cm_message message = { .kind = CM_RTU };
	uint8_t mad[CM_MAD_SIZE];

	for (unsigned byte = 0; byte < 4; byte++) {
		cm_encode(&(struct cm_message){ .kind = CM_RTU }, mad);
		mad[byte] ^= 0x80;
		assert_false(cm_decode(mad, &message));
	}
	for (unsigned attribute = 0; attribute < 0x200; attribute++) {
		pattern_fill(mad, sizeof(mad), attribute);
		bytes_from_hex(mad, "01 07 02 03");
		mad[16] = attribute >> 8;
		mad[17] = (uint8_t)attribute;
		assert_int_equal(cm_decode(mad, &message),
				 attribute >= CM_REQ && attribute <= CM_SIDR_REP);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_req_has_every_field_in_its_place),
		TEST(a_rep_has_every_field_in_its_place),
		TEST(the_short_messages_have_theirs),
		TEST(the_ip_header_carries_either_family),
		TEST(only_the_cms_own_messages_are_decoded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
