/*
 * The traps, as a built-in provider sees them. They are weak, so that a program links against a
 * provider without libverbsim.so, which only `verbsim run` should bring into a process.
 */
#pragma once

#include "kernel/trap.h"
#include "verbs/provider.h"

#pragma weak verbsim_context_reports
#pragma weak verbsim_qp_rung
#pragma weak verbsim_cq_armed
#pragma weak verbsim_qp_exposed
#pragma weak verbsim_cq_exposed
#pragma weak verbsim_drive

/* Promises to report every post and arming. Once this is true, all the traps can be called. */
static inline bool promise_reports(const struct ibv_context *context)
{
	return verbsim_context_reports &&
	       verbsim_context_reports(context->cmd_fd,
				       VERBSIM_REPORTS_POSTS | VERBSIM_REPORTS_ARMS);
}
