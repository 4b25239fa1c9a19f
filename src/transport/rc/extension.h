/*
 * How a vendor's protocol takes part in an RC connection, as TID RDMA does. RC keeps the IB PSNs,
 * the order of requests and answers, its timer and the QP's state. The extension takes over the
 * requests and answers that it marks with a `variant`, and builds on the steps in internal.h.
 */
#pragma once

#include "transport/rc/internal.h"

struct rc_extension_ops {
	uint8_t service; /* enum ib_service of its own opcodes */

	/* For each request as it is posted. May set its variant, and change its PSN counts. */
	void (*convert)(struct rc_qp *qp, struct ib_request *request);
	/* Moves send_psn on through a variant request, or returns false if that has to wait. */
	bool (*send_request)(struct rc_qp *qp, struct ib_request *request);
	/* While requester.unordered_out is not 0: sends what travels outside the order of PSNs. */
	void (*send_unordered)(struct rc_qp *qp);
	/* Whether RC's timeout is to cost nothing, as the extension is timing the peer itself. */
	bool (*extends_timeout)(const struct rc_qp *qp);

	/* Sees every packet first. Returns whether it has dealt with it, as with all of its own. */
	bool (*take_packet)(struct rc_qp *qp, const struct ib_packet *packet);
	/* Sends some of a variant answer's unsent `bytes`, and counts them. False for lack of room.
	 */
	bool (*send_read_response)(struct rc_qp *qp, struct rc_resource *read, void *bytes);
	/* Between RC's answers and its ACK. Returns whether nothing is left to send. */
	bool (*send_responses)(struct rc_qp *qp);

	/* The connection is over, and the QP forgets the extension. */
	void (*detach)(struct rc_qp *qp);
};

struct rc_extension {
	const struct rc_extension_ops *ops;
};
