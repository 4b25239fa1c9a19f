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
#pragma weak verbsim_post_send
#pragma weak verbsim_drive
#pragma weak verbsim_wrap_context
#pragma weak verbsim_wrap_qp
#pragma weak verbsim_wrap_cq
#pragma weak verbsim_wrapped_reports
#pragma weak verbsim_refused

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
