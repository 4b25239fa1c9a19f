#include "transport/ib/wire.h"

#include <endian.h>
#include <string.h>

#include "util/bits.h"

#define HEADER_LENGTH(headers)                                                                     \
	(IB_BTH_SIZE + ((headers)&IB_DETH ? 8 : 0) + ((headers)&IB_RETH ? 16 : 0) +                \
	 ((headers)&IB_ATOMIC_ETH ? 28 : 0) + ((headers)&IB_AETH ? 4 : 0) +                        \
	 ((headers)&IB_ATOMIC_ACK_ETH ? 8 : 0) + ((headers) & (IB_IMMDT | IB_IETH) ? 4 : 0))
#define TID_ROW(opcode, kind, headers)                                                             \
	[IB_OP_TID_##opcode] = { IB_KIND_TID_##kind, IB_ONLY, IB_KDETH | (headers),                \
				 IB_BTH_SIZE + IB_KDETH_SIZE, "TID_" #opcode }
#define ROW(opcode, kind, position, headers)                                                       \
	[IB_OP_##opcode] = { IB_KIND_##kind, position, headers, HEADER_LENGTH(headers), #opcode }
#define UC_ROW(opcode, kind, position, headers)                                                    \
	[IB_SERVICE_UC | IB_OP_##opcode] = { IB_KIND_##kind, position, headers,                    \
					     HEADER_LENGTH(headers), "UC_" #opcode }
#define RC_AND_UC(...) ROW(__VA_ARGS__), UC_ROW(__VA_ARGS__)

const struct ib_opcode_row ib_opcodes[256] = {
	RC_AND_UC(SEND_FIRST, SEND, IB_FIRST, 0),
	RC_AND_UC(SEND_MIDDLE, SEND, IB_MIDDLE, 0),
	RC_AND_UC(SEND_LAST, SEND, IB_LAST, 0),
	RC_AND_UC(SEND_LAST_IMM, SEND, IB_LAST, IB_IMMDT),
	ROW(SEND_LAST_INV, SEND, IB_LAST, IB_IETH),
	RC_AND_UC(SEND_ONLY, SEND, IB_ONLY, 0),
	RC_AND_UC(SEND_ONLY_IMM, SEND, IB_ONLY, IB_IMMDT),
	ROW(SEND_ONLY_INV, SEND, IB_ONLY, IB_IETH),
	RC_AND_UC(WRITE_FIRST, WRITE, IB_FIRST, IB_RETH),
	RC_AND_UC(WRITE_MIDDLE, WRITE, IB_MIDDLE, 0),
	RC_AND_UC(WRITE_LAST, WRITE, IB_LAST, 0),
	RC_AND_UC(WRITE_LAST_IMM, WRITE, IB_LAST, IB_IMMDT),
	RC_AND_UC(WRITE_ONLY, WRITE, IB_ONLY, IB_RETH),
	RC_AND_UC(WRITE_ONLY_IMM, WRITE, IB_ONLY, IB_RETH | IB_IMMDT),
	ROW(READ_REQUEST, READ, IB_ONLY, IB_RETH),
	ROW(READ_RESPONSE_FIRST, READ_RESPONSE, IB_FIRST, IB_AETH),
	ROW(READ_RESPONSE_MIDDLE, READ_RESPONSE, IB_MIDDLE, 0),
	ROW(READ_RESPONSE_LAST, READ_RESPONSE, IB_LAST, IB_AETH),
	ROW(READ_RESPONSE_ONLY, READ_RESPONSE, IB_ONLY, IB_AETH),
	ROW(ACK, ACK, IB_ONLY, IB_AETH),
	ROW(ATOMIC_ACK, ATOMIC_ACK, IB_ONLY, IB_AETH | IB_ATOMIC_ACK_ETH),
	ROW(COMPARE_SWAP, ATOMIC, IB_ONLY, IB_ATOMIC_ETH),
	ROW(FETCH_ADD, ATOMIC, IB_ONLY, IB_ATOMIC_ETH),
	ROW(UD_SEND, SEND, IB_ONLY, IB_DETH),
	ROW(UD_SEND_IMM, SEND, IB_ONLY, IB_DETH | IB_IMMDT),
	TID_ROW(WRITE_REQ, WRITE_REQUEST, IB_RETH),
	TID_ROW(WRITE_RESP, WRITE_RESPONSE, IB_AETH),
	TID_ROW(WRITE_DATA, WRITE_DATA, 0),
	TID_ROW(WRITE_DATA_LAST, WRITE_DATA, 0),
	TID_ROW(READ_REQ, READ_REQUEST, IB_RETH),
	TID_ROW(READ_RESP, READ_RESPONSE, IB_AETH),
	TID_ROW(RESYNC, RESYNC, 0),
	TID_ROW(ACK, ACK, IB_AETH),
};

/* The BTH's three words. */
#define BTH0_OPCODE UINT32_C(0xff000000)
#define BTH0_SOLICITED UINT32_C(0x00800000)
#define BTH0_PAD UINT32_C(0x00300000)
#define BTH0_VERSION UINT32_C(0x000f0000)
#define BTH0_PKEY UINT32_C(0x0000ffff)
#define BTH1_BURST_MTU UINT32_C(0x0e000000)
#define BTH1_EXTENDED UINT32_C(0x01000000)
#define BTH2_ACK_REQ UINT32_C(0x80000000)
#define AETH_SYNDROME UINT32_C(0xff000000)
#define KDETH_TID_SOCKET UINT32_C(0xffff0000) /* of the J_KEY's word */

static uint32_t take32(const uint8_t **cursor)
{
	uint32_t word;

	memcpy(&word, *cursor, sizeof(word));
	*cursor += sizeof(word);
	return be32toh(word);
}

static uint64_t take64(const uint8_t **cursor)
{
	uint64_t high = take32(cursor);

	return high << 32 | take32(cursor);
}

static void put32(uint8_t **cursor, uint32_t value)
{
	uint32_t word = htobe32(value);

	*cursor = mempcpy(*cursor, &word, sizeof(word));
}

static void put64(uint8_t **cursor, uint64_t value)
{
	uint64_t word = htobe64(value);

	*cursor = mempcpy(*cursor, &word, sizeof(word));
}

static inline void take_extensions(const uint8_t *cursor, unsigned present,
				   struct ib_headers *headers)
{
	if (present & IB_DETH) {
		headers->qkey = take32(&cursor);
		headers->src_qpn = take32(&cursor) & IB_QPN_MASK;
	}
	if (present & (IB_RETH | IB_ATOMIC_ETH)) {
		headers->address = take64(&cursor);
		headers->rkey = take32(&cursor);
	}
	if (present & IB_RETH)
		headers->length = take32(&cursor);
	if (present & IB_AETH) {
		uint32_t word = take32(&cursor);

		headers->syndrome = (uint8_t)field_get(AETH_SYNDROME, word);
		headers->msn = word & IB_MSN_MASK;
	}
	if (present & (IB_ATOMIC_ETH | IB_ATOMIC_ACK_ETH))
		headers->operand = take64(&cursor);
	if (present & IB_ATOMIC_ETH)
		headers->compare = take64(&cursor);
	if (present & (IB_IMMDT | IB_IETH))
		headers->immediate = take32(&cursor);
}

static inline void put_extensions(uint8_t *cursor, unsigned present,
				  const struct ib_headers *headers)
{
	if (present & IB_DETH) {
		put32(&cursor, headers->qkey);
		put32(&cursor, headers->src_qpn);
	}
	if (present & (IB_RETH | IB_ATOMIC_ETH)) {
		put64(&cursor, headers->address);
		put32(&cursor, headers->rkey);
	}
	if (present & IB_RETH)
		put32(&cursor, headers->length);
	if (present & IB_AETH)
		put32(&cursor, field_prep(AETH_SYNDROME, headers->syndrome) | headers->msn);
	if (present & (IB_ATOMIC_ETH | IB_ATOMIC_ACK_ETH))
		put64(&cursor, headers->operand);
	if (present & IB_ATOMIC_ETH)
		put64(&cursor, headers->compare);
	if (present & (IB_IMMDT | IB_IETH))
		put32(&cursor, headers->immediate);
}

/* A KDETH header's words. The first two are little-endian, unlike all the others. */
enum {
	KDETH_J_KEY_WORD = 1,
	KDETH_INNER_WORD = 2, /* where a RETH or an AETH begins */
	KDETH_VERBS_QP_WORD = 8,
	KDETH_WORDS,
};

static_assert(KDETH_WORDS * sizeof(uint32_t) == IB_KDETH_SIZE, "the real QP ends the header");

/* Which word has each field; 0 if none has. */
static const struct kdeth_layout {
	uint8_t flow_psn;
	uint8_t flow_qp;
	uint8_t verbs_psn;
} kdeth_layouts[] = {
	[IB_KIND_TID_WRITE_RESPONSE] = { .flow_psn = 6, .flow_qp = 7 },
	[IB_KIND_TID_READ_REQUEST] = { .flow_psn = 6, .flow_qp = 7 },
	[IB_KIND_TID_READ_RESPONSE] = { .verbs_psn = 7 },
	[IB_KIND_TID_ACK] = { .flow_psn = 5, .verbs_psn = 6, .flow_qp = 7 },
};

/* Each of these two returns where the inner headers are. */
static const uint8_t *take_kdeth(const uint8_t *cursor, const struct ib_opcode_row *row,
				 struct ib_headers *headers)
{
	const struct kdeth_layout *layout = &kdeth_layouts[row->kind];
	uint32_t words[KDETH_WORDS];

	memcpy(words, cursor, sizeof(words));
	headers->kdeth = (struct ib_kdeth){
		.qp = headers->dest_qpn,
		.word = le32toh(words[0]),
		.flow_psn = layout->flow_psn ? be32toh(words[layout->flow_psn]) : 0,
		.flow_qp = layout->flow_qp ? be32toh(words[layout->flow_qp]) : 0,
		.verbs_psn = layout->verbs_psn ? be32toh(words[layout->verbs_psn]) : 0,
		.j_key = (uint16_t)le32toh(words[KDETH_J_KEY_WORD]),
		.tid_socket =
			(uint16_t)field_get(KDETH_TID_SOCKET, le32toh(words[KDETH_J_KEY_WORD])),
	};
	headers->dest_qpn = be32toh(words[KDETH_VERBS_QP_WORD]) & IB_QPN_MASK;
	return cursor + KDETH_INNER_WORD * sizeof(words[0]);
}

static uint8_t *put_kdeth(uint8_t *cursor, const struct ib_opcode_row *row,
			  const struct ib_headers *headers)
{
	const struct kdeth_layout *layout = &kdeth_layouts[row->kind];
	bool is_request = row->headers & IB_RETH;
	uint8_t *bth1 = cursor - 2 * sizeof(uint32_t);
	uint32_t words[KDETH_WORDS] = { 0 };

	/* The BTH has another QP than the real one, and only requests are marked. */
	put32(&bth1, field_prep(BTH1_BURST_MTU, headers->burst_mtu) |
			     (is_request ? BTH1_EXTENDED : 0) | headers->kdeth.qp);
	words[layout->flow_psn] = htobe32(headers->kdeth.flow_psn);
	words[layout->flow_qp] = htobe32(headers->kdeth.flow_qp);
	words[layout->verbs_psn] = htobe32(headers->kdeth.verbs_psn);
	/* Last, as the fields that this opcode lacks have just been put there. */
	words[0] = htole32(headers->kdeth.word);
	words[KDETH_J_KEY_WORD] = htole32(field_prep(KDETH_TID_SOCKET, headers->kdeth.tid_socket) |
					  headers->kdeth.j_key);
	words[KDETH_VERBS_QP_WORD] = htobe32(headers->dest_qpn);
	memcpy(cursor, words, sizeof(words));
	return cursor + KDETH_INNER_WORD * sizeof(words[0]);
}

static OFF_PATH void take_any_extensions(const uint8_t *cursor, const struct ib_opcode_row *row,
					 struct ib_headers *headers)
{
	if (row->headers & IB_KDETH)
		cursor = take_kdeth(cursor, row, headers);
	take_extensions(cursor, row->headers, headers);
}

static OFF_PATH void put_any_extensions(uint8_t *cursor, const struct ib_opcode_row *row,
					const struct ib_headers *headers)
{
	if (row->headers & IB_KDETH)
		cursor = put_kdeth(cursor, row, headers);
	put_extensions(cursor, row->headers, headers);
}

static bool has_payload(enum ib_kind kind)
{
	const unsigned kinds = 1U << IB_KIND_SEND | 1U << IB_KIND_WRITE |
			       1U << IB_KIND_READ_RESPONSE | 1U << IB_KIND_TID_WRITE_RESPONSE |
			       1U << IB_KIND_TID_WRITE_DATA | 1U << IB_KIND_TID_READ_REQUEST |
			       1U << IB_KIND_TID_READ_RESPONSE;

	return kinds & 1U << kind;
}

/* A datagram's address vector follows its headers: see transport/ud/address_vector.h. */
static bool has_header_length(const struct ib_opcode_row *row, unsigned length)
{
	return likely(length == row->header_length) ||
	       ((row->headers & IB_DETH) && length > row->header_length);
}

bool ib_parse(struct path *path, const struct rx_packet *rx_packet, struct ib_packet *packet)
{
	struct ib_headers *headers = &packet->headers;
	const uint8_t *cursor = rx_packet->header;
	unsigned present;
	uint32_t word;

	if (unlikely(rx_packet->header_length < IB_BTH_SIZE))
		return false;
	word = take32(&cursor);
	headers->opcode = (uint8_t)field_get(BTH0_OPCODE, word);
	headers->is_solicited = word & BTH0_SOLICITED;
	headers->pkey = (uint16_t)field_get(BTH0_PKEY, word);
	packet->row = &ib_opcodes[headers->opcode];
	if (unlikely(!has_header_length(packet->row, rx_packet->header_length) ||
		     (word & BTH0_VERSION) ||
		     (rx_packet->payload_length && !has_payload(packet->row->kind))))
		return false;
	word = take32(&cursor);
	headers->burst_mtu = (uint8_t)field_get(BTH1_BURST_MTU, word);
	headers->is_extended = word & BTH1_EXTENDED;
	headers->dest_qpn = word & IB_QPN_MASK;
	word = take32(&cursor);
	headers->ack_req = word & BTH2_ACK_REQ;
	headers->psn = word & ~BTH2_ACK_REQ;
	present = packet->row->headers;
	/* With a constant, the commonest cases come down to their own loads. */
	if (present == IB_AETH)
		take_extensions(cursor, IB_AETH, headers);
	else if (present == IB_RETH)
		take_extensions(cursor, IB_RETH, headers);
	else if (present)
		take_any_extensions(cursor, packet->row, headers);
	packet->rx_packet = rx_packet;
	packet->path = path;
	packet->payload_length = rx_packet->payload_length;
	return true;
}

inline uint8_t ib_put_headers(uint8_t *bytes, const struct ib_headers *headers,
			      uint32_t payload_length)
{
	const struct ib_opcode_row *row = &ib_opcodes[headers->opcode];
	uint32_t first = field_prep(BTH0_OPCODE, headers->opcode) |
			 (headers->is_solicited ? BTH0_SOLICITED : 0) |
			 field_prep(BTH0_PAD, -payload_length) | headers->pkey;
	uint32_t second = field_prep(BTH1_BURST_MTU, headers->burst_mtu) |
			  (headers->is_extended ? BTH1_EXTENDED : 0) | headers->dest_qpn;

	put64(&bytes, (uint64_t)first << 32 | second);
	put32(&bytes, (headers->ack_req ? BTH2_ACK_REQ : 0) | headers->psn);
	if (row->headers == IB_AETH)
		put_extensions(bytes, IB_AETH, headers);
	else if (row->headers == IB_RETH)
		put_extensions(bytes, IB_RETH, headers);
	else if (row->headers)
		put_any_extensions(bytes, row, headers);
	return row->header_length;
}

bool ib_send(struct path *path, const struct ib_headers *headers, struct packet *packet)
{
	uint8_t bytes[PACKET_HEADER_LIMIT];
	bool is_sent;

	packet->header = bytes;
	packet->header_length = ib_put_headers(bytes, headers, packet->payload_length);
	is_sent = path->ops->send(path, packet);
	packet->header = NULL;
	return is_sent;
}

uint64_t ib_rnr_delay_ns(unsigned code)
{
	/* In steps of 10 us: 1, 2, 3, 4, 6, 8, 12, 16 and so on, with 0 standing for the 32nd. */
	unsigned step = code ? code : 32;
	uint64_t tens_of_us = step == 1 ? 1 : (uint64_t)(2 + step % 2) << (step / 2 - 1);

	return tens_of_us * 10 * NS_PER_US;
}
