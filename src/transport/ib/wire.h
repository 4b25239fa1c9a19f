/*
 * InfiniBand's transport headers, from the BTH on. What comes before them, the padding and the ICRC
 * are a link's business.
 *
 * A burst is a run of one message's packets under one set of headers: the first one's PSN, and the
 * opcode that the run would have as a single packet. Its MTU travels in reserved bits of the BTH.
 */
#pragma once

#include <stdbool.h>

#include "link/path.h"

enum ib_opcode {
	IB_OP_SEND_FIRST = 0x00,
	IB_OP_SEND_MIDDLE = 0x01,
	IB_OP_SEND_LAST = 0x02,
	IB_OP_SEND_LAST_IMM = 0x03,
	IB_OP_SEND_ONLY = 0x04,
	IB_OP_SEND_ONLY_IMM = 0x05,
	IB_OP_WRITE_FIRST = 0x06,
	IB_OP_WRITE_MIDDLE = 0x07,
	IB_OP_WRITE_LAST = 0x08,
	IB_OP_WRITE_LAST_IMM = 0x09,
	IB_OP_WRITE_ONLY = 0x0a,
	IB_OP_WRITE_ONLY_IMM = 0x0b,
	IB_OP_READ_REQUEST = 0x0c,
	IB_OP_READ_RESPONSE_FIRST = 0x0d,
	IB_OP_READ_RESPONSE_MIDDLE = 0x0e,
	IB_OP_READ_RESPONSE_LAST = 0x0f,
	IB_OP_READ_RESPONSE_ONLY = 0x10,
	IB_OP_ACK = 0x11,
	IB_OP_ATOMIC_ACK = 0x12,
	IB_OP_COMPARE_SWAP = 0x13,
	IB_OP_FETCH_ADD = 0x14,
	IB_OP_SEND_LAST_INV = 0x16,
	IB_OP_SEND_ONLY_INV = 0x17,
	IB_OP_FLUSH = 0x1c,
	IB_OP_ATOMIC_WRITE = 0x1d,
	IB_OP_UD_SEND = 0x64,
	IB_OP_UD_SEND_IMM = 0x65,
};

/* The top three bits of an opcode. */
enum ib_service {
	IB_SERVICE_RC = 0x00,
	IB_SERVICE_UC = 0x20, /* its opcodes are RC's sends and writes, with these bits */
	IB_SERVICE_UD = 0x60,
	IB_SERVICE_VENDOR = 0xe0, /* left to manufacturers: see transport/rc/extension.h */
	IB_SERVICE_MASK = 0xe0,
};

/* In the order in which they follow the BTH. */
enum ib_header {
	IB_DETH = 1 << 0,
	IB_RETH = 1 << 1,
	IB_ATOMIC_ETH = 1 << 2,
	IB_AETH = 1 << 3,
	IB_ATOMIC_ACK_ETH = 1 << 4,
	IB_IMMDT = 1 << 5,
	IB_IETH = 1 << 6,
	IB_FETH = 1 << 7, /* the exception: it comes first */
};

/* The fields of a flush's FETH. */
enum {
	IB_FETH_PLACEMENT = 0x0f,   /* bit 0 for global visibility, and bit 1 for persistence */
	IB_FETH_SELECTIVITY = 0x30, /* 0 for the RETH's range, or 1 for the whole MR */
};

enum ib_kind {
	IB_KIND_NONE, /* no such opcode */
	IB_KIND_SEND,
	IB_KIND_WRITE,
	IB_KIND_READ,
	IB_KIND_ATOMIC,
	IB_KIND_ATOMIC_WRITE,
	IB_KIND_FLUSH,
	/* These three go from responder to requester. */
	IB_KIND_READ_RESPONSE,
	IB_KIND_ATOMIC_ACK,
	IB_KIND_ACK,
	IB_KIND_VENDOR, /* the first of an extension's own */
};

enum ib_position {
	IB_MIDDLE = 0,
	IB_FIRST = 1 << 0,
	IB_LAST = 1 << 1,
	IB_ONLY = IB_FIRST | IB_LAST,
};

struct ib_opcode_row {
	uint8_t kind;     /* enum ib_kind */
	uint8_t position; /* enum ib_position */
	uint8_t headers;  /* enum ib_header */
	uint8_t header_length;
	bool has_payload;
	bool is_write_data; /* a program may await it without calling a verb */
	const char *name;
};

extern const struct ib_opcode_row ib_opcodes[256];

enum ib_syndrome {
	IB_SYNDROME_ACK = 0x00,
	IB_SYNDROME_RNR = 0x20,
	IB_SYNDROME_NAK = 0x60,
	IB_SYNDROME_CLASS = 0xe0,
	IB_SYNDROME_CODE = 0x1f, /* credits, an RNR timer, or one of the NAKs below */

	IB_ACK_WITHOUT_CREDITS = 0x1f,
	IB_NAK_SEQUENCE = 0x60,
	IB_NAK_INVALID_REQUEST = 0x61,
	IB_NAK_ACCESS = 0x62,
	IB_NAK_OPERATION = 0x63,
	/*
	 * A reserved code, which stays inside one adapter: no QP of that number takes the request.
	 * Its BTH keeps the request's QP number, since a request does not name its sender.
	 */
	IB_NAK_NO_QP = 0x7f,
};

enum {
	IB_LRH_SIZE = 8,
	IB_BTH_SIZE = 12,
	IB_DEFAULT_PKEY = 0xffff,
	IB_QPN_MASK = 0xffffff,
	IB_MSN_MASK = 0xffffff,
	IB_MANAGEMENT_QPN = 1,
	IB_MULTICAST_QPN = 0xffffff,
};

/*
 * The kind of GID that a connected QP uses. RoCE v1 and v2 are different protocols, so on a real
 * network two QPs that disagree never hear each other.
 */
enum ib_gid_type {
	IB_GID_USUAL, /* RoCE v2, or InfiniBand */
	IB_GID_ROCE_V1,
	IB_GID_REMOVED, /* the port no longer has the address; no packet has this type */
};

/* A packet's headers in host order. Only the fields that its opcode has mean anything. */
struct ib_headers {
	uint8_t opcode;
	bool is_solicited;
	bool ack_req;
	bool is_extended;  /* Omni-Path's BTH bit: the sender supports OPFN */
	uint8_t gid_type;  /* enum ib_gid_type, in a reserved bit of the BTH */
	uint8_t burst_mtu; /* enum ibv_mtu, or 0 in a single packet */
	uint16_t pkey;
	uint8_t syndrome;
	uint32_t dest_qpn;
	uint32_t psn; /* 31 bits, of which an adapter may use fewer */
	uint32_t msn;
	uint32_t immediate; /* as a number; or the key to invalidate; or the FETH */
	uint32_t rkey;
	uint32_t length;
	uint64_t address;
	union {
		struct {
			uint64_t operand; /* to swap in or add; in an atomic ACK, the value found */
			uint64_t compare;
			uint32_t qkey;
			uint32_t src_qpn;
		};
		uint32_t vendor[6]; /* for a vendor's opcode: its own header, in its own form */
	};
};

/* A packet that has arrived, with its headers copied and its lengths checked. */
struct ib_packet {
	struct ib_headers headers;
	const struct ib_opcode_row *row;
	const struct rx_packet *rx_packet;
	struct path *path; /* the path that it came by, which can place its payload */
	uint32_t payload_length;
};

/* Safe on arbitrary bytes. Returns false if they are not a valid packet. */
typedef bool ib_parse_fn(struct path *path, const struct rx_packet *rx_packet,
			 struct ib_packet *packet);
ib_parse_fn ib_parse;

/* Writes the headers of a packet with that much payload, and returns their length. */
typedef uint8_t ib_put_headers_fn(uint8_t *bytes, const struct ib_headers *headers,
				  uint32_t payload_length);
ib_put_headers_fn ib_put_headers;

/*
 * The steps of ib_parse() and ib_put_headers(), for vendor opcodes, whose extended headers are at
 * other offsets. `present` is a mask of enum ib_header. ib_parse_bth() returns false unless the
 * packet fits the row.
 */
bool ib_parse_bth(const struct ib_opcode_row *row, struct path *path,
		  const struct rx_packet *rx_packet, struct ib_packet *packet);
void ib_take_extended_headers(const uint8_t *bytes, unsigned present, struct ib_headers *headers);
void ib_put_bth(uint8_t *bytes, const struct ib_headers *headers, uint32_t payload_length);
void ib_put_extended_headers(uint8_t *bytes, unsigned present, const struct ib_headers *headers);

/* Fills in the header of `packet`, whose payload is set, and sends it. False without room. */
static inline bool ib_send_as(struct path *path, const struct ib_headers *headers,
			      struct packet *packet, ib_put_headers_fn *put_headers)
{
	uint8_t bytes[PACKET_HEADER_LIMIT];
	bool is_sent;

	packet->header = bytes;
	packet->header_length = put_headers(bytes, headers, packet->payload_length);
	is_sent = path->ops->send(path, packet);
	packet->header = NULL;
	return is_sent;
}

static inline bool ib_send(struct path *path, const struct ib_headers *headers,
			   struct packet *packet)
{
	return ib_send_as(path, headers, packet, ib_put_headers);
}

static inline bool ib_place(const struct ib_packet *packet, const struct iovec *parts,
			    unsigned count)
{
	return !packet->payload_length ||
	       packet->path->ops->place(packet->path, packet->rx_packet, parts, count);
}

static inline unsigned ib_mtu_shift(unsigned mtu)
{
	return mtu + 7;
}

static inline uint64_t ib_timeout_ns(unsigned code)
{
	return UINT64_C(4096) << code;
}

uint64_t ib_rnr_delay_ns(unsigned code);
