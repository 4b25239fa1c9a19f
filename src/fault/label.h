/*
 * A label identifies a packet to code that does not know its protocol, such as fault injection.
 * Each family of transports has a labeler, which reads only its own headers.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct packet;

enum label_numbering {
	LABEL_UNNUMBERED, /* never sent twice under one number */
	LABEL_QP_PSN,     /* the PSN counts this QP's packets */
	LABEL_SHARED_PSN, /* the PSN counts those of every QP on the path */
};

enum label_role {
	LABEL_REQUEST,
	LABEL_ACK,        /* or a NAK */
	LABEL_RESPONSE,   /* to a read or an atomic */
	LABEL_MANAGEMENT, /* of the connection manager */
	LABEL_OTHER,
};

#define LABEL_NO_QP UINT32_MAX

struct packet_label {
	uint16_t opcode;   /* in the labeler's numbers */
	uint8_t numbering; /* enum label_numbering */
	/*
	 * QP numbers without their slot bits, which depend on which process started first. 0 if the
	 * packet has none.
	 */
	uint16_t dest_qp;
	uint16_t src_qp;
	uint32_t psn;
	uint32_t dest_qpn; /* whole QP numbers, or LABEL_NO_QP */
	uint32_t src_qpn;
	uint8_t qp_type;        /* enum ibv_qp_type */
	uint8_t role;           /* enum label_role */
	bool is_inside_message; /* neither its first packet nor its last */
};

enum {
	LABEL_OPCODE_LIMIT = 512
};

struct packet_labeler {
	/* Safe on arbitrary bytes. Returns false if they are not a valid packet. */
	bool (*label)(const struct packet *packet, struct packet_label *label);
	/* For a number below LABEL_OPCODE_LIMIT. NULL if there is no such opcode. */
	const char *(*opcode_name)(unsigned opcode);
};
