#include "transport/srd/labeler.h"

#include <infiniband/verbs.h>
#include <string.h>

#include "link/packet.h"
#include "transport/srd/wire.h"

enum {
	QPN_IN_PROCESS = 0xff
};

static const char *opcode_name(unsigned opcode)
{
	static const char *const names[SRD_OP_COUNT] = {
		[SRD_OP_SEND] = "SEND", [SRD_OP_WRITE] = "WRITE",
		[SRD_OP_READ] = "READ", [SRD_OP_DATAGRAM] = "DATAGRAM",
		[SRD_OP_ACK] = "ACK",   [SRD_OP_READ_DATA] = "READ_DATA",
	};

	return opcode < SRD_OP_COUNT ? names[opcode] : NULL;
}

static bool label_packet(const struct packet *packet, struct packet_label *label)
{
	uint8_t opcode = packet->header_length ? *(const uint8_t *)packet->header : 0;
	union {
		struct srd_header request;
		struct srd_reply reply;
	} header;

	if (!opcode_name(opcode) || packet->header_length != srd_opcodes[opcode].header_length)
		return false;
	memcpy(&header, packet->header, packet->header_length);
	if (srd_opcodes[opcode].traits & SRD_IS_REPLY) {
		*label = (struct packet_label){
			.opcode = opcode,
			.numbering = LABEL_SHARED_PSN,
			.psn = header.reply.psn,
			.dest_qpn = LABEL_NO_QP,
			.src_qpn = LABEL_NO_QP,
			.qp_type = IBV_QPT_DRIVER,
			.role = opcode == SRD_OP_ACK ? LABEL_ACK : LABEL_RESPONSE,
		};
		return true;
	}
	*label = (struct packet_label){
		.opcode = opcode,
		.numbering = opcode == SRD_OP_DATAGRAM ? LABEL_UNNUMBERED : LABEL_SHARED_PSN,
		.dest_qp = header.request.dest_qpn & QPN_IN_PROCESS,
		.src_qp = header.request.src_qpn & QPN_IN_PROCESS,
		.psn = header.request.psn,
		.dest_qpn = header.request.dest_qpn,
		.src_qpn = header.request.src_qpn,
		.qp_type = opcode == SRD_OP_DATAGRAM ? IBV_QPT_UD : IBV_QPT_DRIVER,
		.role = LABEL_REQUEST,
	};
	return true;
}

const struct packet_labeler srd_labeler = { label_packet, opcode_name };
