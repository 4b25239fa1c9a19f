/*
 * Keeps the checker's picture of objects, and has it look at what is left over. Each call needs the
 * engine's lock, and does nothing unless the run has `--check`.
 */
#pragma once

#include "kernel/uverbs/queue.h"

/* Without the lock, before a context is opened. */
void audit_start(void);

/* Once the driver has accepted the object, or the change. */
void audit_mr(const struct object *mr);
void audit_cq(const struct object *cq);
void audit_srq(const struct object *srq, const struct ibv_srq_attr *attr);
void audit_qp(const struct object *qp, const struct nic_qp_attr *attr);

/* Before the driver has the region removed. */
void audit_dereg(const struct object *mr);

/* The program is about to wait until it has acknowledged these. */
void audit_destroyed_queue(const struct queue *queue, struct events_reported reported);

/* Before a context's objects are destroyed for it. */
void audit_leftovers(const struct context *context, const char *occasion);
void audit_exit(void);
