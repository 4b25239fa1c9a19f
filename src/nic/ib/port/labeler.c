#include "nic/ib/port/labeler.h"

#include "transport/cm/message.h"
#include "transport/ib/wire.h"
#include <infiniband/verbs.h>

enum {
	BTH_OPCODES = 256,
	OPCODE_NAK = BTH_OPCODES,
	OPCODE_RNR_NAK,
	OPCODE_CM, /* plus the message's kind */
};

#define ADDED(opcode) [(opcode)-BTH_OPCODES]
#define CM_NAME(kind) ADDED(OPCODE_CM + (kind)) = #kind

static const char *const added_names[LABEL_OPCODE_LIMIT - BTH_OPCODES] = {
	ADDED(OPCODE_NAK) = "NAK", ADDED(OPCODE_RNR_NAK) = "RNR_NAK",
	CM_NAME(CM_REQ),           CM_NAME(CM_MRA),
	CM_NAME(CM_REJ),           CM_NAME(CM_REP),
	CM_NAME(CM_RTU),           CM_NAME(CM_DREQ),
	CM_NAME(CM_DREP),          CM_NAME(CM_SIDR_REQ),
	CM_NAME(CM_SIDR_REP),
};

const char *ib_label_name(unsigned opcode)
{
	return opcode < BTH_OPCODES ? ib_opcodes[opcode].name : added_names[opcode - BTH_OPCODES];
}

static const char *basic_rc_opcode_name(unsigned opcode)
{
	return opcode <= IB_OP_ACK || opcode >= BTH_OPCODES ? ib_label_name(opcode) : NULL;
}

static uint16_t opcode_of(const struct packet *packet, const struct ib_headers *headers)
{
	struct cm_message message;

	if (headers->opcode == IB_OP_ACK && (headers->syndrome & IB_SYNDROME_CLASS))
		return (headers->syndrome & IB_SYNDROME_CLASS) == IB_SYNDROME_RNR ? OPCODE_RNR_NAK
										  : OPCODE_NAK;
	if (headers->dest_qpn == IB_MANAGEMENT_QPN && packet->payload_parts &&
	    packet->payload[0].iov_len == CM_MAD_SIZE &&
	    cm_decode(packet->payload[0].iov_base, &message))
		return (uint16_t)(OPCODE_CM + message.kind);
	return headers->opcode;
}

static enum ibv_qp_type type_of(uint8_t opcode)
{
	if ((opcode & IB_SERVICE_MASK) == IB_SERVICE_UD)
		return IBV_QPT_UD;
	return (opcode & IB_SERVICE_MASK) == IB_SERVICE_UC ? IBV_QPT_UC : IBV_QPT_RC;
}

static enum label_role role_of(const struct ib_packet *packet)
{
	if (packet->headers.dest_qpn == IB_MANAGEMENT_QPN)
		return LABEL_MANAGEMENT;
	if (packet->row->kind >= IB_KIND_VENDOR)
		return LABEL_OTHER;
	if (packet->row->kind == IB_KIND_ACK)
		return LABEL_ACK;
	return packet->row->kind >= IB_KIND_READ_RESPONSE ? LABEL_RESPONSE : LABEL_REQUEST;
}

bool ib_label_with(ib_parse_fn *parse, const struct packet *packet, struct packet_label *label)
{
	const struct rx_packet sent = { .header = packet->header,
					.header_length = packet->header_length,
					.payload_length = packet->payload_length };
	struct ib_packet parsed;
	bool is_datagram;

	if (!parse(NULL, &sent, &parsed))
		return false;
	is_datagram = parsed.row->headers & IB_DETH;
	/* The label drops each QP number's top byte, which is only its process's slot. */
	*label = (struct packet_label){
		.opcode = opcode_of(packet, &parsed.headers),
		.numbering = is_datagram ? LABEL_UNNUMBERED : LABEL_QP_PSN,
		.dest_qp = (uint16_t)parsed.headers.dest_qpn,
		.src_qp = is_datagram ? (uint16_t)parsed.headers.src_qpn : 0,
		.psn = parsed.headers.psn,
		.dest_qpn = parsed.headers.dest_qpn,
		.src_qpn = is_datagram ? parsed.headers.src_qpn : LABEL_NO_QP,
		.qp_type = type_of(parsed.headers.opcode),
		.role = role_of(&parsed),
		.is_inside_message = parsed.row->has_payload && parsed.row->position == IB_MIDDLE,
	};
	return true;
}

static bool label_packet(const struct packet *packet, struct packet_label *label)
{
	return ib_label_with(ib_parse, packet, label);
}

const struct packet_labeler ib_basic_rc_labeler = { label_packet, basic_rc_opcode_name };

const struct packet_labeler ib_labeler = { label_packet, ib_label_name };
