#include "transport/ib/wire.h"

#include <endian.h>
#include <string.h>

#include "util/bits.h"

#define HEADER_LENGTH(headers)                                                                     \
	(IB_BTH_SIZE + ((headers)&IB_DETH ? 8 : 0) + ((headers)&IB_RETH ? 16 : 0) +                \
	 ((headers)&IB_ATOMIC_ETH ? 28 : 0) + ((headers)&IB_AETH ? 4 : 0) +                        \
	 ((headers)&IB_ATOMIC_ACK_ETH ? 8 : 0) + ((headers) & (IB_IMMDT | IB_IETH) ? 4 : 0))
#define ROW(opcode, kind, position, headers)                                                       \
	[IB_OP_##opcode] = { IB_KIND_##kind, position, headers, HEADER_LENGTH(headers), #opcode }

const struct ib_opcode_row ib_opcodes[256] = {
	ROW(SEND_FIRST, SEND, IB_FIRST, 0),
	ROW(SEND_MIDDLE, SEND, IB_MIDDLE, 0),
	ROW(SEND_LAST, SEND, IB_LAST, 0),
	ROW(SEND_LAST_IMM, SEND, IB_LAST, IB_IMMDT),
	ROW(SEND_LAST_INV, SEND, IB_LAST, IB_IETH),
	ROW(SEND_ONLY, SEND, IB_ONLY, 0),
	ROW(SEND_ONLY_IMM, SEND, IB_ONLY, IB_IMMDT),
	ROW(SEND_ONLY_INV, SEND, IB_ONLY, IB_IETH),
	ROW(WRITE_FIRST, WRITE, IB_FIRST, IB_RETH),
	ROW(WRITE_MIDDLE, WRITE, IB_MIDDLE, 0),
	ROW(WRITE_LAST, WRITE, IB_LAST, 0),
	ROW(WRITE_LAST_IMM, WRITE, IB_LAST, IB_IMMDT),
	ROW(WRITE_ONLY, WRITE, IB_ONLY, IB_RETH),
	ROW(WRITE_ONLY_IMM, WRITE, IB_ONLY, IB_RETH | IB_IMMDT),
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
};

/* The BTH's three words. */
#define BTH0_OPCODE UINT32_C(0xff000000)
#define BTH0_SOLICITED UINT32_C(0x00800000)
#define BTH0_PAD UINT32_C(0x00300000)
#define BTH0_VERSION UINT32_C(0x000f0000)
#define BTH0_PKEY UINT32_C(0x0000ffff)
#define BTH1_BURST_MTU UINT32_C(0x0e000000)
#define BTH2_WANTS_ACK UINT32_C(0x80000000)
#define AETH_SYNDROME UINT32_C(0xff000000)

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

static void take_extensions(const uint8_t *cursor, unsigned present, struct ib_headers *headers)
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

static void put_extensions(uint8_t *cursor, unsigned present, const struct ib_headers *headers)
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

static bool has_payload(enum ib_kind kind)
{
	return kind == IB_KIND_SEND || kind == IB_KIND_WRITE || kind == IB_KIND_READ_RESPONSE;
}

bool ib_parse(struct path *path, const struct arrival *arrival, struct ib_packet *packet)
{
	struct ib_headers *headers = &packet->headers;
	const uint8_t *cursor = arrival->header;
	uint32_t word;

	if (unlikely(arrival->header_length < IB_BTH_SIZE))
		return false;
	word = take32(&cursor);
	headers->opcode = (uint8_t)field_get(BTH0_OPCODE, word);
	headers->is_solicited = word & BTH0_SOLICITED;
	headers->pkey = (uint16_t)field_get(BTH0_PKEY, word);
	packet->row = &ib_opcodes[headers->opcode];
	if (unlikely(arrival->header_length != packet->row->header_length ||
		     (word & BTH0_VERSION) ||
		     (arrival->payload_length && !has_payload(packet->row->kind))))
		return false;
	word = take32(&cursor);
	headers->burst_mtu = (uint8_t)field_get(BTH1_BURST_MTU, word);
	headers->dest_qpn = word & IB_QPN_MASK;
	word = take32(&cursor);
	headers->wants_ack = word & BTH2_WANTS_ACK;
	headers->psn = word & ~BTH2_WANTS_ACK;
	take_extensions(cursor, packet->row->headers, headers);
	packet->arrival = arrival;
	packet->path = path;
	packet->payload_length = arrival->payload_length;
	return true;
}

bool ib_send(struct path *path, const struct ib_headers *headers, struct packet *packet)
{
	const struct ib_opcode_row *row = &ib_opcodes[headers->opcode];
	uint8_t bytes[PACKET_HEADER_LIMIT];
	uint8_t *cursor = bytes;
	uint32_t first = field_prep(BTH0_OPCODE, headers->opcode) |
			 (headers->is_solicited ? BTH0_SOLICITED : 0) |
			 field_prep(BTH0_PAD, -packet->payload_length) | headers->pkey;
	bool is_sent;

	put64(&cursor, (uint64_t)first << 32 | field_prep(BTH1_BURST_MTU, headers->burst_mtu) |
			       headers->dest_qpn);
	put32(&cursor, (headers->wants_ack ? BTH2_WANTS_ACK : 0) | headers->psn);
	put_extensions(cursor, row->headers, headers);
	packet->header = bytes;
	packet->header_length = row->header_length;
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
