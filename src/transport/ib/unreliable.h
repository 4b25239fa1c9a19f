/*
 * What UC and UD share. Requests leave in order, as fast as their paths have room, and are complete
 * once they have left, so their bytes are always copied. A failed request flushes those after it
 * and leaves receiving alone: that is the SQE state.
 *
 * A receive that has been taken for a message that is then dropped serves the next message.
 */
#pragma once

#include "transport/ib/request_queue.h"
#include "transport/ib/wire.h"

struct unreliable_qp;

/* Why a message that reached its QP was dropped. */
struct unreliable_drop {
	enum {
		UNRELIABLE_ERROR,
		UNRELIABLE_GAP,
		UNRELIABLE_WRONG_QKEY,
	} cause;
	enum ib_status status;
};

/* How a QP calls its adapter. Only progressed() may call back into the transport. */
struct unreliable_ops {
	/* Gives the oldest posted receive, and IB_OK; or IB_NO_RECEIVE. */
	enum ib_status (*take_receive)(struct unreliable_qp *qp, struct ib_receive *receive);
	/* Once for each request, in order. */
	void (*sent)(struct unreliable_qp *qp, const struct ib_request *request,
		     enum ib_status status);
	/* Called after a series of sent() calls. */
	void (*progressed)(struct unreliable_qp *qp);
	/* Reports a dropped message, which causes no completion and no NAK. May be NULL. */
	void (*dropped)(struct unreliable_qp *qp, const struct ib_packet *packet,
			struct unreliable_drop drop);
};

struct unreliable_qp {
	const struct unreliable_ops *ops;
	const struct ib_memory *memory;
	/* Set by UC or UD. Returns IB_OK, an error, or IB_NOT_PLACED after queueing `waiter`. */
	enum ib_status (*transmit)(struct unreliable_qp *qp, const struct ib_request *request);

	/* The adapter sets these directly. */
	uint32_t psn_mask;
	uint32_t send_psn;
	uint16_t pkey;
	uint8_t mtu;
	bool is_paused;            /* no new request is begun */
	bool fails_short_receives; /* if not, such a message is dropped and the receive is kept */

	bool is_flushing;
	bool has_receive;
	uint64_t progress; /* UC: bytes sent of the oldest request; UD: next receiver */
	struct request_queue queue;
	struct path_waiter waiter;
	struct ib_receive receive;
};

/* `qp` is zeroed but for its first three members. Returns 0 or -ENOMEM. */
int unreliable_init(struct unreliable_qp *qp, uint32_t depth, uint32_t sges);

/* Both report what was queued as flushed. */
void unreliable_reset(struct unreliable_qp *qp);
void unreliable_free(struct unreliable_qp *qp);

/* Sends what has been pushed on the queue; or flushes it, while `is_flushing` is set. */
void unreliable_doorbell(struct unreliable_qp *qp);

static inline void unreliable_tell_drop(struct unreliable_qp *qp, const struct ib_packet *packet,
					struct unreliable_drop drop)
{
	if (qp->ops->dropped)
		qp->ops->dropped(qp, packet, drop);
}

/* Counts the drop, and reports it to the adapter. Returns false. */
bool unreliable_refuse(struct unreliable_qp *qp, const struct ib_packet *packet,
		       enum ib_status status);

/* False, with the drop counted, if the QP has no receive and can get none. */
bool unreliable_need_receive(struct unreliable_qp *qp, const struct ib_packet *packet);

/* Whether a message that could not be placed for this reason ends its receive with an error. */
static inline bool unreliable_fails_receive(const struct unreliable_qp *qp, enum ib_status status)
{
	return ib_is_protection_error(status) ||
	       (status == IB_LOCAL_LENGTH && qp->fails_short_receives);
}

/* Consumes the QP's current receive, and returns a completion for it. */
static inline struct ib_recv_completion unreliable_recv_completion(struct unreliable_qp *qp,
								   enum ib_status status)
{
	qp->has_receive = false;
	return (struct ib_recv_completion){ .cookie = qp->receive.cookie,
					    .status = (uint8_t)status };
}
