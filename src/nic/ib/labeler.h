/*
 * How faults tell InfiniBand's packets apart. The BTH's opcodes keep their numbers;
 * NAKs and the connection manager's messages, which share an opcode with others, get their own.
 */
#pragma once

#include "link/label.h"

/* With UC, UD, atomics and TID RDMA. */
extern const struct packet_labeler ib_labeler;

/* The same numbers, for an adapter with only RC's sends, writes and reads. */
extern const struct packet_labeler ib_basic_rc_labeler;
