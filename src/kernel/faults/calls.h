/* The faults that act on the data path's calls: fail=post_send, slow, late_arm and late_read. */
#pragma once

#include "fault/spec.h"
#include "kernel/uverbs/object.h"

/* For the wrappers, without the engine's lock. They may pause. Two return an errno or 0. */
int call_faults_before_post(enum fault_call call, const struct object_type *type, uint32_t handle);
int call_faults_before_poll(uint32_t cq_handle);
void call_faults_after_completions(uint32_t cq_handle);
void call_faults_before_arm(uint32_t cq_handle);

/* The rest need the lock. */

/* Set for good once late_read is in force on any adapter. */
extern bool doorbells_may_be_late;

void call_faults_add_qp(const struct object *qp);
void call_faults_forget_qp(const struct object *qp);

bool call_faults_delay_doorbell(const struct object *qp);

/* Whether the QP's send doorbell is to be rung later, by a timer, and so not by the caller. */
static inline bool doorbell_is_late(const struct object *qp)
{
	return unlikely(doorbells_may_be_late) && call_faults_delay_doorbell(qp);
}
