/*
 * InfiniBand's unreliable-connected transport: sends and writes in order, with no answers. A gap in
 * the PSNs, or anything else amiss, costs the whole message, and the next one starts afresh.
 *
 * There is no I/O and no clock here.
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

	uint8_t message_kind; /* enum ib_kind of the message in progress, or IB_KIND_NONE */
	uint32_t bytes_placed;
	struct ib_sge target; /* of the write in progress */
};

/* `qp` is zeroed. The send queue holds `depth` requests of `sges` SGEs. Returns 0 or -ENOMEM. */
int uc_init(struct uc_qp *qp, const struct unreliable_ops *ops, const struct ib_memory *memory,
	    uint32_t depth, uint32_t sges);
void uc_reset(struct uc_qp *qp);

/*
 * For a UC packet that the adapter has found to be from this QP's peer. True if it ends a receive,
 * which `recv_completion` then tells of; one with an error is the end of the QP too.
 */
bool uc_receive(struct uc_qp *qp, const struct ib_packet *packet,
		struct ib_recv_completion *recv_completion);
