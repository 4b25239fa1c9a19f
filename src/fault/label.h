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
