/* The checker's records of queues and requests, as a `--trace` gets them. */
#pragma once

#include "check/queues.h"
#include "observe/trace.h"

/* Adds the queue's identity to the record. Returns as trace_add() does, or 0 without a trace. */
static inline uint32_t trace_queue(const struct check_qp *qp, struct trace_record record,
				   const char *text)
{
	if (!trace_file)
		return 0;
	record.own = qp->address;
	record.qpn = qp->send_cq ? qp->qpn : qp->qpn | TRACE_SRQ_BIT;
	record.peer = qp->settings.peer;
	record.peer_qpn = qp->settings.has_peer ? qp->settings.peer_qpn : TRACE_NO_QP;
	return trace_add(record, text);
}
