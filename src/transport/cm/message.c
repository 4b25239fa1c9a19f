/* One table of fields for each kind of message serves both the encoder and the decoder. */
#include "transport/cm/message.h"

#include <string.h>

#include "util/bits.h"

enum {
	HEADER_SIZE = 24,
	ATTRIBUTE_OFFSET = 16,
	LOCAL_GID_OFFSET = HEADER_SIZE + 56,
	REMOTE_GID_OFFSET = HEADER_SIZE + 72,

	IP_VERSION_OFFSET = 1,
	IP_PORT_OFFSET = 2,
	IP_SOURCE_OFFSET = 4,
	IP_DESTINATION_OFFSET = 20,
	IP_MAPPED_PREFIX_SIZE = 12,
};

/* The base version, the CM's class and its version, and the method Send. */
static const uint8_t preamble[] = { 1, 0x07, 2, 0x03 };

struct field {
	uint16_t first_bit; /* of the MAD, counting from the top of each byte */
	uint8_t width;      /* 0 ends a table */
	uint8_t shift;      /* where these bits go in the member, if it is sent in pieces */
	uint16_t member_offset;
	uint8_t member_size;
};

#define PIECE(member, byte, bit, width, shift)                                                     \
	{                                                                                          \
		(HEADER_SIZE + (byte)) * 8 + (bit), width, shift,                                  \
			offsetof(struct cm_message, member),                                       \
			sizeof(((struct cm_message *)NULL)->member)                                \
	}
/* `byte` counts from the end of the MAD's header. */
#define FIELD(member, byte, bit, width) PIECE(member, byte, bit, width, 0)
#define BOTH_IDS FIELD(sender_id, 0, 0, 32), FIELD(recipient_id, 4, 0, 32)

static const struct field header_fields[] = {
	FIELD(transaction, 8 - HEADER_SIZE, 0, 64),
	FIELD(ece_options, 20 - HEADER_SIZE, 0, 32),
	{ 0 },
};

static const struct field req_fields[] = {
	FIELD(sender_id, 0, 0, 32),
	FIELD(ece_vendor, 5, 0, 24),
	FIELD(service_id, 8, 0, 64),
	FIELD(guid, 16, 0, 64),
	FIELD(qkey, 28, 0, 32),
	FIELD(qpn, 32, 0, 24),
	FIELD(responder_resources, 35, 0, 8),
	FIELD(initiator_depth, 39, 0, 8),
	FIELD(recipient_timeout, 43, 0, 5),
	FIELD(transport, 43, 5, 2),
	FIELD(has_flow_control, 43, 7, 1),
	FIELD(psn, 44, 0, 24),
	FIELD(sender_timeout, 47, 0, 5),
	FIELD(retry_count, 47, 5, 3),
	FIELD(path.pkey, 48, 0, 16),
	FIELD(path.mtu, 50, 0, 4),
	FIELD(rnr_retry_count, 50, 5, 3),
	FIELD(cm_retries, 51, 0, 4),
	FIELD(has_srq, 51, 4, 1),
	FIELD(path.local_lid, 52, 0, 16),
	FIELD(path.remote_lid, 54, 0, 16),
	FIELD(path.flow_label, 88, 0, 20),
	FIELD(path.rate, 91, 2, 6),
	FIELD(path.traffic_class, 92, 0, 8),
	FIELD(path.hop_limit, 93, 0, 8),
	FIELD(path.service_level, 94, 0, 4),
	FIELD(path.is_subnet_local, 94, 4, 1),
	FIELD(path.ack_timeout, 95, 0, 5),
	{ 0 },
};

static const struct field mra_fields[] = {
	BOTH_IDS,
	FIELD(subject, 8, 0, 2),
	FIELD(sender_timeout, 9, 0, 5),
	{ 0 },
};

static const struct field rej_fields[] = {
	BOTH_IDS,
	FIELD(subject, 8, 0, 2),
	FIELD(guid_length, 9, 0, 7),
	FIELD(status, 10, 0, 16),
	FIELD(guid, 12, 0, 64),
	{ 0 },
};

static const struct field rep_fields[] = {
	BOTH_IDS,
	FIELD(qkey, 8, 0, 32),
	FIELD(qpn, 12, 0, 24),
	PIECE(ece_vendor, 15, 0, 8, 16),
	PIECE(ece_vendor, 19, 0, 8, 8),
	FIELD(psn, 20, 0, 24),
	PIECE(ece_vendor, 23, 0, 8, 0),
	FIELD(responder_resources, 24, 0, 8),
	FIELD(initiator_depth, 25, 0, 8),
	FIELD(has_flow_control, 26, 7, 1),
	FIELD(rnr_retry_count, 27, 0, 3),
	FIELD(has_srq, 27, 3, 1),
	FIELD(guid, 28, 0, 64),
	{ 0 },
};

static const struct field id_fields[] = { BOTH_IDS, { 0 } };
static const struct field dreq_fields[] = { BOTH_IDS, FIELD(qpn, 8, 0, 24), { 0 } };

static const struct field sidr_req_fields[] = {
	FIELD(sender_id, 0, 0, 32),
	FIELD(path.pkey, 4, 0, 16),
	FIELD(service_id, 8, 0, 64),
	{ 0 },
};

static const struct field sidr_rep_fields[] = {
	FIELD(recipient_id, 0, 0, 32),  FIELD(status, 4, 0, 8),
	PIECE(ece_vendor, 6, 0, 16, 8), FIELD(qpn, 8, 0, 24),
	PIECE(ece_vendor, 11, 0, 8, 0), FIELD(service_id, 12, 0, 64),
	FIELD(qkey, 20, 0, 32),         { 0 },
};

/* Private data fills the end of every message. */
static const struct layout {
	const struct field *fields;
	uint8_t private_data_size;
} layouts[] = {
	[CM_REQ] = { req_fields, 92 },
	[CM_MRA] = { mra_fields, 222 },
	[CM_REJ] = { rej_fields, 148 },
	[CM_REP] = { rep_fields, 196 },
	[CM_RTU] = { id_fields, 224 },
	[CM_DREQ] = { dreq_fields, 220 },
	[CM_DREP] = { id_fields, 224 },
	[CM_SIDR_REQ] = { sidr_req_fields, 216 },
	[CM_SIDR_REP] = { sidr_rep_fields, 136 },
};

size_t cm_private_data_size(enum cm_kind kind)
{
	return layouts[kind].private_data_size;
}

static void put_bits(uint8_t *bytes, unsigned first_bit, unsigned width, uint64_t value)
{
	for (unsigned bit = first_bit + width; bit-- > first_bit; value >>= 1)
		bytes[bit / 8] |= (value & 1) << (7 - bit % 8);
}

static uint64_t get_bits(const uint8_t *bytes, unsigned first_bit, unsigned width)
{
	uint64_t value = 0;

	for (unsigned bit = first_bit; bit < first_bit + width; bit++)
		value = value << 1 | (bytes[bit / 8] >> (7 - bit % 8) & 1);
	return value;
}

/* The host is little-endian, so a member of any size is the start of a 64-bit number. */
static uint64_t load_member(const struct cm_message *message, const struct field *field)
{
	uint64_t value = 0;

	memcpy(&value, (const char *)message + field->member_offset, field->member_size);
	return value;
}

static void put_fields(const struct field *field, const struct cm_message *message, uint8_t *mad)
{
	for (; field->width; field++)
		put_bits(mad, field->first_bit, field->width,
			 load_member(message, field) >> field->shift);
}

static void get_fields(const struct field *field, const uint8_t *mad, struct cm_message *message)
{
	for (; field->width; field++) {
		uint64_t value = load_member(message, field) |
				 get_bits(mad, field->first_bit, field->width) << field->shift;

		memcpy((char *)message + field->member_offset, &value, field->member_size);
	}
}

void cm_encode(const struct cm_message *message, uint8_t mad[CM_MAD_SIZE])
{
	const struct layout *layout = &layouts[message->kind];
	const struct cm_path *path = &message->path;

	memset(mad, 0, CM_MAD_SIZE);
	memcpy(mad, preamble, sizeof(preamble));
	put_bits(mad + ATTRIBUTE_OFFSET, 0, 16, message->kind);
	put_fields(header_fields, message, mad);
	put_fields(layout->fields, message, mad);
	if (message->kind == CM_REQ) {
		memcpy(mad + LOCAL_GID_OFFSET, path->local_gid, sizeof(path->local_gid));
		memcpy(mad + REMOTE_GID_OFFSET, path->remote_gid, sizeof(path->remote_gid));
	}
	memcpy(mad + CM_MAD_SIZE - layout->private_data_size, message->private_data,
	       layout->private_data_size);
}

bool cm_decode(const uint8_t mad[CM_MAD_SIZE], struct cm_message *message)
{
	uint64_t kind = get_bits(mad + ATTRIBUTE_OFFSET, 0, 16);
	struct cm_path *path = &message->path;
	const struct layout *layout;

	if (memcmp(mad, preamble, sizeof(preamble)) != 0 || kind >= ARRAY_SIZE(layouts) ||
	    !layouts[kind].fields)
		return false;
	layout = &layouts[kind];
	*message = (struct cm_message){ .kind = (enum cm_kind)kind };
	get_fields(header_fields, mad, message);
	get_fields(layout->fields, mad, message);
	if (kind == CM_REQ) {
		memcpy(path->local_gid, mad + LOCAL_GID_OFFSET, sizeof(path->local_gid));
		memcpy(path->remote_gid, mad + REMOTE_GID_OFFSET, sizeof(path->remote_gid));
	}
	memcpy(message->private_data, mad + CM_MAD_SIZE - layout->private_data_size,
	       layout->private_data_size);
	return true;
}

/* On the wire an IPv4 address has zeros where a mapped one has its prefix. */
void cm_encode_ip_header(const struct cm_ip_header *header, struct cm_message *request)
{
	bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(&header->destination);
	size_t skipped = is_ipv4 ? IP_MAPPED_PREFIX_SIZE : 0;
	size_t size = sizeof(struct in6_addr) - skipped;
	uint8_t *bytes = request->private_data;

	memset(bytes, 0, CM_IP_HEADER_SIZE);
	put_bits(bytes + IP_VERSION_OFFSET, 0, 4, is_ipv4 ? 4 : 6);
	put_bits(bytes + IP_PORT_OFFSET, 0, 16, header->source_port);
	memcpy(bytes + IP_SOURCE_OFFSET + skipped, header->source.s6_addr + skipped, size);
	memcpy(bytes + IP_DESTINATION_OFFSET + skipped, header->destination.s6_addr + skipped,
	       size);
}

static struct in6_addr get_address(const uint8_t *bytes, uint64_t version)
{
	struct in6_addr address = { .s6_addr = { [10] = 0xff, [11] = 0xff } };
	size_t skipped = version == 4 ? IP_MAPPED_PREFIX_SIZE : 0;

	memcpy(address.s6_addr + skipped, bytes + skipped, sizeof(address) - skipped);
	return address;
}

bool cm_decode_ip_header(const struct cm_message *request, struct cm_ip_header *header)
{
	const uint8_t *bytes = request->private_data;
	uint64_t version = get_bits(bytes + IP_VERSION_OFFSET, 0, 4);

	header->source = get_address(bytes + IP_SOURCE_OFFSET, version);
	header->destination = get_address(bytes + IP_DESTINATION_OFFSET, version);
	header->source_port = get_bits(bytes + IP_PORT_OFFSET, 0, 16);
	return bytes[0] == 0 && (version == 4 || version == 6);
}
