/*
 * The traps, for the providers and the hooks. They are weak, so that these libraries link and load
 * without libverbsim.so, which only `verbsim run` should bring into a process.
 */
#pragma once

#include <infiniband/verbs.h>

#include "kernel/trap.h"

#pragma weak verbsim_context_reports
#pragma weak verbsim_context_opened
#pragma weak verbsim_context_closing
#pragma weak verbsim_qp_rung
#pragma weak verbsim_cq_armed
#pragma weak verbsim_qp_exposed
#pragma weak verbsim_cq_exposed
#pragma weak verbsim_post_send
#pragma weak verbsim_drive
#pragma weak verbsim_witness_context
#pragma weak verbsim_witness_qp
#pragma weak verbsim_witness_cq

static inline bool has_traps(void)
{
	return verbsim_context_reports != NULL;
}

/* Replaces the promise of a context. True if its device is simulated, and so the traps exist. */
static inline bool promise_reports(const struct ibv_context *context, unsigned reports)
{
	return has_traps() && verbsim_context_reports(context->cmd_fd, reports);
}
