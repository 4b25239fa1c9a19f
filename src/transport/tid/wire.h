/* TID RDMA's opcodes, and the KDETH header that follows their BTH, with any RETH or AETH inside. */
#pragma once

#include "transport/ib/wire.h"

enum tid_opcode {
	IB_OP_TID_WRITE_REQ = 0xe0,
	IB_OP_TID_WRITE_RESP = 0xe1,
	IB_OP_TID_WRITE_DATA = 0xe2,
	IB_OP_TID_WRITE_DATA_LAST = 0xe3,
	IB_OP_TID_READ_REQ = 0xe4,
	IB_OP_TID_READ_RESP = 0xe5,
	IB_OP_TID_RESYNC = 0xe6,
	IB_OP_TID_ACK = 0xe7,
};

enum {
	KDETH_SIZE = 36
};

/* These continue the numbering of enum ib_kind. */
enum tid_kind {
	IB_KIND_TID_WRITE_REQUEST = IB_KIND_VENDOR,
	IB_KIND_TID_WRITE_RESPONSE,
	IB_KIND_TID_WRITE_DATA,
	IB_KIND_TID_READ_REQUEST,
	IB_KIND_TID_READ_RESPONSE,
	IB_KIND_TID_RESYNC,
	IB_KIND_TID_ACK,
};

/* A KDETH header in host order. The packet's `dest_qpn` is the real QP, from its last word. */
struct kdeth {
	uint32_t qp;   /* the BTH's QP: a receive context, or one of its flows */
	uint32_t word; /* the first word, with a data packet's TID and offset */
	uint32_t flow_psn;
	uint32_t flow_qp;
	uint32_t verbs_psn;
	uint16_t j_key;
	uint16_t tid_socket; /* where the sender wants data; it replaces the real header's CRC */
};

/* The KDETH header within a struct ib_headers. */
#define KDETH(headers) (*(struct kdeth *)(headers).vendor)

static inline bool tid_is_opcode(uint8_t opcode)
{
	return opcode >= IB_OP_TID_WRITE_REQ && opcode <= IB_OP_TID_ACK;
}

/* As ib_opcodes[], ib_parse() and ib_put_headers(), for InfiniBand's opcodes and for these. */
const struct ib_opcode_row *tid_opcode_row(uint8_t opcode);
bool tid_parse(struct path *path, const struct rx_packet *rx_packet, struct ib_packet *packet);
uint8_t tid_put_headers(uint8_t *bytes, const struct ib_headers *headers, uint32_t payload_length);
