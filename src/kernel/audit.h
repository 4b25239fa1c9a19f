/*
 * Tells the checker (src/check) about verbs objects, and reports those that the program leaks. Each
 * call needs the engine's lock, and does nothing unless the run has `--check`.
 */
#pragma once

#include "kernel/uverbs/queue.h"

/* Starts the checker. Called without the lock, before a context or rdma_cm's channel is opened. */
void audit_start(void);

/* Called once the driver has created the object. */
void audit_mr(const struct object *mr);
void audit_cq(const struct object *cq);
void audit_srq(const struct object *srq, const struct ibv_srq_attr *attr);
void audit_qp(const struct object *qp, const struct nic_qp_attr *attr);

/* Called before the driver deregisters the MR. */
void audit_dereg(const struct object *mr);

/* Reports unacknowledged events, for which the destroy verb is about to block. */
void audit_destroyed_queue(const struct queue *queue, struct events_reported reported);

/* Reports leaked objects, before closing a context destroys them. */
void audit_leftovers(const struct context *context, const char *occasion);
void audit_exit(void);
