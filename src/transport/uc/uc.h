/*
 * InfiniBand's unreliable connection (UC) transport: sends and RDMA writes in order, with no
 * responses and no timers. There is no I/O and no clock here.
 *
 * uc.c has both roles, and ib/unreliable.c has the send queue and the SQE state. The requester
 * completes a request once its last packet has left.
 *
 * The responder is either between messages, where a first packet with any PSN is accepted, or
 * within one (`message_kind`). follow_sequence() checks the PSN. A gap or an invalid packet drops
 * the rest of the message, and its receive WQE serves the next message.
 */
#pragma once

#include "transport/ib/unreliable.h"

struct uc_qp {
	struct unreliable_qp base;

	/* The adapter sets these directly. */
	struct path *path;
	uint32_t dest_qpn;
	uint32_t expected_psn;
	uint8_t remote_access; /* enum ib_access */
	uint8_t gid_type;      /* enum ib_gid_type */

	uint8_t message_kind; /* enum ib_kind of the message in progress, or IB_KIND_NONE */
	uint32_t bytes_placed;
	struct ib_sge target; /* of the write in progress */
};

/* `qp` is zeroed. The send queue holds `depth` requests of `sges` SGEs. Returns 0 or -ENOMEM. */
int uc_init(struct uc_qp *qp, const struct unreliable_ops *ops, const struct ib_memory *memory,
	    uint32_t depth, uint32_t sges);
void uc_reset(struct uc_qp *qp);

/*
 * Handles a UC packet that the adapter has found to be from this QP's peer. True if it completes a
 * receive, which `recv_completion` then describes. If that has an error, the QP must fail too.
 */
bool uc_receive(struct uc_qp *qp, const struct ib_packet *packet,
		struct ib_recv_completion *recv_completion);
