#include "transport/tid/wire.h"

#include <assert.h>
#include <endian.h>
#include <string.h>

#define KDETH_TID_SOCKET UINT32_C(0xffff0000) /* of the J_KEY's word */

static_assert(sizeof(struct kdeth) <= sizeof(((struct ib_headers *)0)->vendor), "it fits");

/* A KDETH header's words. The first two are little-endian, unlike all the others. */
enum {
	KDETH_J_KEY_WORD = 1,
	KDETH_INNER_WORD = 2, /* where a RETH or an AETH begins */
	KDETH_VERBS_QP_WORD = 8,
	KDETH_WORDS,
};

/* The index of the word that holds each field; 0 if the opcode lacks the field. */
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

#define ROW(opcode, kind, headers, has_payload)                                                    \
	[IB_OP_TID_##opcode - IB_SERVICE_VENDOR] = { IB_KIND_TID_##kind,                           \
						     IB_ONLY,                                      \
						     headers,                                      \
						     IB_BTH_SIZE + KDETH_SIZE,                     \
						     has_payload,                                  \
						     IB_KIND_TID_##kind == IB_KIND_TID_WRITE_DATA, \
						     "TID_" #opcode }

static const struct ib_opcode_row rows[] = {
	ROW(WRITE_REQ, WRITE_REQUEST, IB_RETH, false),
	ROW(WRITE_RESP, WRITE_RESPONSE, IB_AETH, true),
	ROW(WRITE_DATA, WRITE_DATA, 0, true),
	ROW(WRITE_DATA_LAST, WRITE_DATA, 0, true),
	ROW(READ_REQ, READ_REQUEST, IB_RETH, true),
	ROW(READ_RESP, READ_RESPONSE, IB_AETH, true),
	ROW(RESYNC, RESYNC, 0, false),
	ROW(ACK, ACK, IB_AETH, false),
};

const struct ib_opcode_row *tid_opcode_row(uint8_t opcode)
{
	return tid_is_opcode(opcode) ? &rows[opcode - IB_SERVICE_VENDOR] : &ib_opcodes[opcode];
}

bool tid_parse(struct path *path, const struct rx_packet *rx_packet, struct ib_packet *packet)
{
	const uint8_t *bytes = rx_packet->header;
	uint8_t opcode =
		rx_packet->header_length < IB_BTH_SIZE ? 0 : *(const volatile uint8_t *)bytes;
	struct ib_headers *headers = &packet->headers;
	const struct kdeth_layout *layout;
	uint32_t words[KDETH_WORDS];

	if (!tid_is_opcode(opcode))
		return ib_parse(path, rx_packet, packet);
	if (!ib_parse_bth(tid_opcode_row(opcode), path, rx_packet, packet))
		return false;
	headers->opcode = opcode;
	layout = &kdeth_layouts[packet->row->kind];
	memcpy(words, bytes + IB_BTH_SIZE, sizeof(words));
	KDETH(*headers) = (struct kdeth){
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
	ib_take_extended_headers((const uint8_t *)&words[KDETH_INNER_WORD], packet->row->headers,
				 headers);
	return true;
}

uint8_t tid_put_headers(uint8_t *bytes, const struct ib_headers *headers, uint32_t payload_length)
{
	const struct ib_opcode_row *row = tid_opcode_row(headers->opcode);
	const struct kdeth_layout *layout = &kdeth_layouts[row->kind];
	const struct kdeth *kdeth = &KDETH(*headers);
	uint32_t words[KDETH_WORDS] = { 0 };
	struct ib_headers bth = *headers;

	if (!tid_is_opcode(headers->opcode))
		return ib_put_headers(bytes, headers, payload_length);
	bth.dest_qpn = kdeth->qp;
	bth.is_extended = row->headers & IB_RETH; /* only requests have that bit */
	ib_put_bth(bytes, &bth, payload_length);
	words[layout->flow_psn] = htobe32(kdeth->flow_psn);
	words[layout->flow_qp] = htobe32(kdeth->flow_qp);
	words[layout->verbs_psn] = htobe32(kdeth->verbs_psn);
	/* Set word 0 last: the stores above put any field that this opcode lacks there. */
	words[0] = htole32(kdeth->word);
	words[KDETH_J_KEY_WORD] =
		htole32(field_prep(KDETH_TID_SOCKET, kdeth->tid_socket) | kdeth->j_key);
	words[KDETH_VERBS_QP_WORD] = htobe32(headers->dest_qpn);
	ib_put_extended_headers((uint8_t *)&words[KDETH_INNER_WORD], row->headers, headers);
	memcpy(bytes + IB_BTH_SIZE, words, sizeof(words));
	return row->header_length;
}
