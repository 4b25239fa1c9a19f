/*
 * How a provider tells its device that it has written a doorbell. Hardware sees such a store at
 * once; a model has to be told, or else keep looking. Where there are rings, these calls carry
 * no data: the rings and doorbells in shared memory remain the only source of truth.
 *
 * Handles are those of ibv_qp.handle and ibv_cq.handle, which are unique in the process. An unknown
 * handle is ignored. None of the calls changes errno.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/bits.h"

struct ibv_context;
struct ibv_cq;
struct ibv_qp_ex;
struct ibv_send_wr;

enum verbsim_reports {
	VERBSIM_REPORTS_POSTS = 1,    /* every send doorbell is followed by verbsim_sq_doorbell() */
	VERBSIM_REPORTS_ARMS = 2,     /* every arming is followed by verbsim_cq_armed() */
	VERBSIM_REPORTS_RECEIVES = 4, /* a receive WQE is complete once its header is visible */
};

/* A promise for the queues that the context makes from now on. False if `command_fd` is not ours.
 */
EXPORTED bool verbsim_context_reports(int command_fd, unsigned reports);

/*
 * Between these two, a context's queues outlive its descriptor, as their mappings make them do on
 * Linux. Both ignore a context that is not ours.
 */
EXPORTED void verbsim_context_opened(const struct ibv_context *context);
EXPORTED void verbsim_context_closing(const struct ibv_context *context);

EXPORTED void verbsim_sq_doorbell(uint32_t qp_handle);
EXPORTED void verbsim_cq_armed(uint32_t cq_handle);

/* The program has been handed the queue's rings, which withdraws the promise for that queue. */
EXPORTED void verbsim_qp_exposed(uint32_t qp_handle);
EXPORTED void verbsim_cq_exposed(uint32_t cq_handle);

/*
 * For an adapter whose sends are system calls: the POST_SEND command without its copying. The list
 * is the caller's own, so unlike a command it must be readable. Returns what ibv_post_send() does.
 */
EXPORTED int verbsim_post_send(uint32_t qp_handle, struct ibv_send_wr *wr,
			       struct ibv_send_wr **bad);

/* A poll found nothing. Lets the devices work, and returns whether it is worth looking again. */
EXPORTED bool verbsim_drive(void);

/*
 * For each new object whose verbs are in place: puts the wrappers of kernel/wrappers/verbs.c in
 * front of its posts and polls, if the run needs them. A queue's context comes first.
 */
EXPORTED void verbsim_wrap_context(struct ibv_context *context, bool has_stock_provider);
EXPORTED void verbsim_wrap_qp(struct ibv_qp_ex *qp);
EXPORTED void verbsim_wrap_cq(struct ibv_cq *cq, bool is_extended);

/* The enum verbsim_reports that a stock provider's wrappers make. 0 if it has none. */
EXPORTED unsigned verbsim_wrapped_reports(const struct ibv_context *context);

/* A library has refused a verb: see log_on_refusal. */
EXPORTED void verbsim_refused(int error, const char *format, const char *reason);
