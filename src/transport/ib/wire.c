#include "transport/ib/wire.h"

#include <endian.h>
#include <string.h>

#include "util/bits.h"

#define HEADER_LENGTH(headers)                                                                     \
	(IB_BTH_SIZE + ((headers)&IB_DETH ? 8 : 0) + ((headers)&IB_RETH ? 16 : 0) +                \
	 ((headers)&IB_ATOMIC_ETH ? 28 : 0) + ((headers)&IB_AETH ? 4 : 0) +                        \
	 ((headers)&IB_ATOMIC_ACK_ETH ? 8 : 0) +                                                   \
	 ((headers) & (IB_IMMDT | IB_IETH | IB_FETH) ? 4 : 0))
#define HAS_PAYLOAD(kind)                                                                          \
	((kind) <= IB_KIND_WRITE || (kind) == IB_KIND_READ_RESPONSE ||                             \
	 (kind) == IB_KIND_ATOMIC_WRITE)
#define NAMED_ROW(name, kind, position, headers)                                                   \
	{                                                                                          \
		kind, position, headers, HEADER_LENGTH(headers), HAS_PAYLOAD(kind),                \
			(kind) == IB_KIND_WRITE || (kind) == IB_KIND_ATOMIC_WRITE, name            \
	}
#define ROW(opcode, kind, ...) [IB_OP_##opcode] = NAMED_ROW(#opcode, IB_KIND_##kind, __VA_ARGS__)
#define RC_AND_UC(opcode, kind, ...)                                                               \
	ROW(opcode, kind, __VA_ARGS__),                                                            \
		[IB_SERVICE_UC | IB_OP_##opcode] =                                                 \
			NAMED_ROW("UC_" #opcode, IB_KIND_##kind, __VA_ARGS__)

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
	ROW(FLUSH, FLUSH, IB_ONLY, IB_FETH | IB_RETH),
	ROW(ATOMIC_WRITE, ATOMIC_WRITE, IB_ONLY, IB_RETH),
	ROW(UD_SEND, SEND, IB_ONLY, IB_DETH),
	ROW(UD_SEND_IMM, SEND, IB_ONLY, IB_DETH | IB_IMMDT),
};

/* The BTH's three words. */
#define BTH0_OPCODE UINT32_C(0xff000000)
#define BTH0_SOLICITED UINT32_C(0x00800000)
#define BTH0_PAD UINT32_C(0x00300000)
#define BTH0_VERSION UINT32_C(0x000f0000)
#define BTH0_PKEY UINT32_C(0x0000ffff)
#define BTH1_ROCE_V1 UINT32_C(0x10000000)
#define BTH1_BURST_MTU UINT32_C(0x0e000000)
#define BTH1_EXTENDED UINT32_C(0x01000000)
#define BTH2_ACK_REQ UINT32_C(0x80000000)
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

static inline void take_extensions(const uint8_t *cursor, unsigned present,
				   struct ib_headers *headers)
{
	if (present & IB_FETH)
		headers->immediate = take32(&cursor);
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
	if (present & IB_FETH)
		put32(&cursor, headers->immediate);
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

NOINLINE void ib_take_extended_headers(const uint8_t *bytes, unsigned present,
				       struct ib_headers *headers)
{
	take_extensions(bytes, present, headers);
}

NOINLINE void ib_put_extended_headers(uint8_t *bytes, unsigned present,
				      const struct ib_headers *headers)
{
	put_extensions(bytes, present, headers);
}

/* A datagram's address vector follows its headers: see transport/ud/address_vector.h. */
static bool has_header_length(const struct ib_opcode_row *row, unsigned length)
{
	return likely(length == row->header_length) ||
	       ((row->headers & IB_DETH) && length > row->header_length);
}

/* `first` is the BTH's first word, which is read from the sender's memory only once. */
static inline bool take_bth(uint32_t first, const struct rx_packet *rx_packet,
			    struct ib_packet *packet)
{
	const uint8_t *cursor = (const uint8_t *)rx_packet->header + sizeof(first);
	struct ib_headers *headers = &packet->headers;
	uint32_t word;

	headers->opcode = (uint8_t)field_get(BTH0_OPCODE, first);
	headers->is_solicited = first & BTH0_SOLICITED;
	headers->pkey = (uint16_t)field_get(BTH0_PKEY, first);
	if (unlikely(!has_header_length(packet->row, rx_packet->header_length) ||
		     (first & BTH0_VERSION) ||
		     (rx_packet->payload_length && !packet->row->has_payload)))
		return false;
	word = take32(&cursor);
	headers->burst_mtu = (uint8_t)field_get(BTH1_BURST_MTU, word);
	headers->gid_type = (uint8_t)field_get(BTH1_ROCE_V1, word);
	headers->is_extended = word & BTH1_EXTENDED;
	headers->dest_qpn = word & IB_QPN_MASK;
	word = take32(&cursor);
	headers->ack_req = word & BTH2_ACK_REQ;
	headers->psn = word & ~BTH2_ACK_REQ;
	packet->rx_packet = rx_packet;
	packet->payload_length = rx_packet->payload_length;
	return true;
}

bool ib_parse_bth(const struct ib_opcode_row *row, struct path *path,
		  const struct rx_packet *rx_packet, struct ib_packet *packet)
{
	const uint8_t *cursor = rx_packet->header;

	packet->row = row;
	packet->path = path;
	return take_bth(take32(&cursor), rx_packet, packet);
}

inline bool ib_parse(struct path *path, const struct rx_packet *rx_packet, struct ib_packet *packet)
{
	const uint8_t *cursor = rx_packet->header;
	unsigned present;
	uint32_t first;

	if (unlikely(rx_packet->header_length < IB_BTH_SIZE))
		return false;
	first = take32(&cursor);
	packet->row = &ib_opcodes[field_get(BTH0_OPCODE, first)];
	packet->path = path;
	if (unlikely(!take_bth(first, rx_packet, packet)))
		return false;
	cursor += IB_BTH_SIZE - sizeof(first);
	present = packet->row->headers;
	/* Passing a constant lets the compiler specialise the commonest cases. */
	if (present == IB_AETH)
		take_extensions(cursor, IB_AETH, &packet->headers);
	else if (present == IB_RETH)
		take_extensions(cursor, IB_RETH, &packet->headers);
	else if (present)
		ib_take_extended_headers(cursor, present, &packet->headers);
	return true;
}

inline void ib_put_bth(uint8_t *bytes, const struct ib_headers *headers, uint32_t payload_length)
{
	uint32_t first = field_prep(BTH0_OPCODE, headers->opcode) |
			 (headers->is_solicited ? BTH0_SOLICITED : 0) |
			 field_prep(BTH0_PAD, -payload_length) | headers->pkey;
	uint32_t second = field_prep(BTH1_ROCE_V1, headers->gid_type) |
			  field_prep(BTH1_BURST_MTU, headers->burst_mtu) |
			  (headers->is_extended ? BTH1_EXTENDED : 0) | headers->dest_qpn;

	put64(&bytes, (uint64_t)first << 32 | second);
	put32(&bytes, (headers->ack_req ? BTH2_ACK_REQ : 0) | headers->psn);
}

inline uint8_t ib_put_headers(uint8_t *bytes, const struct ib_headers *headers,
			      uint32_t payload_length)
{
	const struct ib_opcode_row *row = &ib_opcodes[headers->opcode];

	ib_put_bth(bytes, headers, payload_length);
	if (row->headers == IB_AETH)
		put_extensions(bytes + IB_BTH_SIZE, IB_AETH, headers);
	else if (row->headers == IB_RETH)
		put_extensions(bytes + IB_BTH_SIZE, IB_RETH, headers);
	else if (row->headers)
		put_extensions(bytes + IB_BTH_SIZE, row->headers, headers);
	return row->header_length;
}

uint64_t ib_rnr_delay_ns(unsigned code)
{
	/* In steps of 10 us: 1, 2, 3, 4, 6, 8, 12, 16 and so on, with 0 standing for the 32nd. */
	unsigned step = code ? code : 32;
	uint64_t tens_of_us = step == 1 ? 1 : (uint64_t)(2 + step % 2) << (step / 2 - 1);

	return tens_of_us * 10 * NS_PER_US;
}
