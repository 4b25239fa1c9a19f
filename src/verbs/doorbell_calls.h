/*
 * The doorbell calls, for the providers and the hooks. They are weak, so that these libraries link
 * and load without libverbsim.so, which only `verbsim run` should bring into a process.
 */
#pragma once

#include <infiniband/verbs.h>

#include "kernel/doorbell.h"

#pragma weak verbsim_context_reports
#pragma weak verbsim_context_opened
#pragma weak verbsim_context_closing
#pragma weak verbsim_sq_doorbell
#pragma weak verbsim_cq_armed
#pragma weak verbsim_qp_exposed
#pragma weak verbsim_cq_exposed
#pragma weak verbsim_exposed_doorbells
#pragma weak verbsim_drive_exposed
#pragma weak verbsim_post_send
#pragma weak verbsim_drive
#pragma weak verbsim_wrap_context
#pragma weak verbsim_wrap_qp
#pragma weak verbsim_wrap_cq
#pragma weak verbsim_wrapped_reports
#pragma weak verbsim_refused
#pragma weak verbsim_verb_failed
#pragma weak verbsim_create_qp_failed

static inline bool has_doorbell_calls(void)
{
	return verbsim_context_reports != NULL;
}

/*
 * Sets which actions the context promises to report (enum verbsim_reports). Returns true if its
 * device is simulated, in which case the doorbell calls exist.
 */
static inline bool promise_reports(const struct ibv_context *context, unsigned reports)
{
	return has_doorbell_calls() && verbsim_context_reports(context->cmd_fd, reports);
}

/* Call with the outcome of a verb that needs the feature. */
static inline void report_failure(bool has_failed, const struct ibv_context *context,
				  enum nic_feature feature)
{
	if (has_failed && has_doorbell_calls())
		verbsim_verb_failed(context, feature);
}

/* An ibv_qp_init_attr is the start of an ibv_qp_init_attr_ex. */
static inline void report_qp_failure(const struct ibv_context *context,
				     const struct ibv_qp_init_attr_ex *attr)
{
	if (has_doorbell_calls())
		verbsim_create_qp_failed(context, (const struct ibv_qp_init_attr *)attr,
					 attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS);
}
