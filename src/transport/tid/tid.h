/*
 * TID RDMA: Omni-Path's way of moving a large RDMA WRITE or READ. The side that receives the data
 * first maps its pages to tokens called TIDs; each data packet then names a token, and is
 * placed where the receiver's own record of that token says.
 *
 * It extends an RC QP, whose adapter goes on posting to RC and passing it packets as before. Two
 * QPs that both have it find that out through OPFN. From then on requests that qualify are
 * converted as they are posted, and complete like any others.
 *
 * There is no I/O and no clock here: both come through the QP's path.
 */
#pragma once

#include "transport/rc/rc.h"
#include "transport/tid/context.h"
#include "transport/tid/wire.h"

/* Send-queue room that the adapter adds for OPFN's hidden request. */
enum {
	TID_HIDDEN_REQUESTS = 1
};

/*
 * After rc_start_responder(), on a QP with 31-bit PSNs. Lasts until the QP fails, is flushed or is
 * reset. If there is no memory for it, the QP stays plain RC.
 */
void tid_attach(struct rc_qp *qp, struct tid_context *context);

/* On every move to RTS, with the timeout set. Does nothing on a plain QP. May call progressed(). */
void tid_ready_to_send(struct rc_qp *qp);

/* Whether requests posted now can be converted. */
bool tid_is_agreed(const struct rc_qp *qp);
