/*
 * How faults tell InfiniBand's packets apart. The BTH's opcodes keep their numbers;
 * NAKs and the connection manager's messages, which share an opcode with others, get their own.
 */
#pragma once

#include "fault/label.h"
#include "transport/ib/wire.h"

/* From which an adapter makes its struct packet_labeler. */
bool ib_label_with(ib_parse_fn *parse, const struct packet *packet, struct packet_label *label);
const char *ib_label_name(unsigned opcode);

/* For an adapter with only RC's sends, writes and reads. */
extern const struct packet_labeler ib_basic_rc_labeler;
