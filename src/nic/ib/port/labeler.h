/*
 * Labels that let fault rules select InfiniBand packets. BTH opcodes keep their numbers. NAKs and
 * CM messages share a BTH opcode with other packets, so they get numbers of their own.
 */
#pragma once

#include "fault/label.h"
#include "transport/ib/wire.h"

/* An adapter builds its struct packet_labeler from these two. */
bool ib_label_with(ib_parse_fn *parse, const struct packet *packet, struct packet_label *label);
const char *ib_label_name(unsigned opcode);

/* For an adapter with every opcode of RC, UC and UD. */
extern const struct packet_labeler ib_labeler;

/* For an adapter with only the sends, writes and reads of RC and UC. */
extern const struct packet_labeler ib_basic_labeler;
