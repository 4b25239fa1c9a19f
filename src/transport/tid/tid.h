/*
 * TID RDMA: Omni-Path's way of moving a large RDMA WRITE or READ. The side that receives the data
 * first maps its pages to tokens called TIDs, and grants them one segment at a time. Each data
 * packet then names a TID, and is placed where the receiver's own record of that TID says.
 * docs/tid-rdma.md has the terms and the exchanges.
 *
 * It extends an RC QP (rc/extension.h), whose adapter goes on posting to RC and passing it packets.
 * Once two QPs have agreed through OPFN, requests that qualify are converted as they are posted,
 * and complete like any others. There is no I/O and no clock here: both come through the QP's path.
 *
 *   qp.c, opfn.c            conversion, dispatch of packets, and negotiation
 *   write_request.c         a write's requester: WRITE_REQ, and taking grants
 *   write_send.c            a write's requester: data, TID ACKs and RESYNC
 *   write_grant.c           a write's responder: checks, grants and RNR NAKs
 *   write_receive.c         a write's responder: KDETH PSN checks and TID ACKs
 *   write_socket.c          a write's responder: direct placement over UDP
 *   read_request.c          a read's requester
 *   read_respond.c          a read's responder
 *   context.c, allocator.c  flows and receive array slots
 *
 * A write's requester is halted from a data timeout until its RESYNC is acknowledged. A write's
 * responder is stalled from an RNR NAK until the write is requested again.
 *
 * RC's timer covers WRITE_REQs and reads. The writer's timer covers write data, and leads to a
 * RESYNC. The responder's grant_timer fails the QP if granted data never comes.
 *
 * Write data is ordered by KDETH PSN, not by IB PSN. So every request but another TID write waits
 * until the TID writes before it are acknowledged.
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
