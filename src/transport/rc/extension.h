/*
 * How a vendor's protocol takes part in an RC connection, as TID RDMA does. RC keeps the IB PSNs,
 * the order of requests and responses, its timer and the QP's state. The extension takes over the
 * requests and responder resources whose `extension_tag` it sets, and builds on internal.h.
 */
#pragma once

#include "transport/rc/internal.h"

struct rc_extension_ops {
	uint8_t service; /* enum ib_service of its own opcodes */

	/*
	 * Called as each request is posted. May set its extension_tag, and change its PSN counts.
	 */
	void (*convert)(struct rc_qp *qp, struct ib_request *request);
	/* Sends part of a tagged request and advances send_psn. False if the request must wait. */
	bool (*send_request)(struct rc_qp *qp, struct ib_request *request);
	/* While requester.unordered_out is not 0: sends what travels outside the order of PSNs. */
	void (*send_unordered)(struct rc_qp *qp);
	/*
	 * Whether RC's timeout must use no retry, because the extension's own timer is in charge.
	 */
	bool (*extends_timeout)(const struct rc_qp *qp);

	/*
	 * Sees every packet before RC. True if it handled the packet, as it must its own opcodes.
	 */
	bool (*take_packet)(struct rc_qp *qp, const struct ib_packet *packet);
	/*
	 * Sends part of a tagged read's unsent `bytes`, and adds to bytes_sent. False without room.
	 */
	bool (*send_read_response)(struct rc_qp *qp, struct rc_resource *read, void *bytes);
	/*
	 * Called after RC's responses and before its ACK. Returns whether nothing is left to send.
	 */
	bool (*send_responses)(struct rc_qp *qp);

	/* The connection is over, and the QP forgets the extension. */
	void (*detach)(struct rc_qp *qp);
};

struct rc_extension {
	const struct rc_extension_ops *ops;
};
