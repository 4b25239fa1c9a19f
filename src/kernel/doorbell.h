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

#include "nic/core/feature.h"
#include "util/bits.h"

struct ibv_context;
struct ibv_cq;
struct ibv_qp_ex;
struct ibv_qp_init_attr;
struct ibv_send_wr;

enum verbsim_reports {
	VERBSIM_REPORTS_POSTS = 1,    /* every send doorbell is followed by verbsim_sq_doorbell() */
	VERBSIM_REPORTS_ARMS = 2,     /* every arming is followed by verbsim_cq_armed() */
	VERBSIM_REPORTS_RECEIVES = 4, /* a receive WQE is complete once its header is visible */
};

/*
 * The provider promises these enum verbsim_reports for the queues that the context creates from now
 * on. False if `command_fd` is not a verbsim adapter's.
 */
EXPORTED bool verbsim_context_reports(int command_fd, unsigned reports);

/*
 * Between these two calls, a context's queues survive the closing of its cmd_fd, as on Linux, where
 * their mappings hold the file open. Both ignore a context that is not verbsim's.
 */
EXPORTED void verbsim_context_opened(const struct ibv_context *context);
EXPORTED void verbsim_context_closing(const struct ibv_context *context);

EXPORTED void verbsim_sq_doorbell(uint32_t qp_handle);
EXPORTED void verbsim_cq_armed(uint32_t cq_handle);

/* For the wrappers: the same as verbsim_sq_doorbell(), but --fault late_read does not delay it. */
void receive_doorbell(uint32_t qp_handle);

/* The program now has direct access to the queue's rings, so its doorbells may go unreported. */
EXPORTED void verbsim_qp_exposed(uint32_t qp_handle);
EXPORTED void verbsim_cq_exposed(uint32_t cq_handle);

/*
 * For a library that uses exposed rings: it may have written doorbells, or it has found nothing to
 * do, as for verbsim_drive(). Both do nothing until a queue has been exposed.
 */
EXPORTED void verbsim_exposed_doorbells(void);
EXPORTED bool verbsim_drive_exposed(void);

/*
 * For an adapter that posts sends by system call: does what the POST_SEND command does, without
 * copying the list. A bad pointer therefore faults, rather than giving EFAULT. Returns what
 * ibv_post_send() does.
 */
EXPORTED int verbsim_post_send(uint32_t qp_handle, struct ibv_send_wr *wr,
			       struct ibv_send_wr **bad);

#define VERBSIM_NO_CQ UINT32_MAX

/*
 * Called after an empty poll of that CQ, or with VERBSIM_NO_CQ while waiting for something else.
 * Runs the devices, and returns whether to poll again.
 */
EXPORTED bool verbsim_drive(uint32_t cq_handle);

/*
 * Called for each new object once its function pointers are set. Wraps its post and poll functions
 * (kernel/wrappers/verbs.c), if the run needs that. Wrap a context before its queues.
 */
EXPORTED void verbsim_wrap_context(struct ibv_context *context, bool has_stock_provider);
EXPORTED void verbsim_wrap_qp(struct ibv_qp_ex *qp, uint64_t operations); /* its send_ops_flags */
EXPORTED void verbsim_wrap_cq(struct ibv_cq *cq, bool is_extended);

/* The enum verbsim_reports that the wrappers make for a stock provider. 0 if it is not wrapped. */
EXPORTED unsigned verbsim_wrapped_reports(const struct ibv_context *context);

/* Tells the checker why a verb was refused: see log_on_refusal in util/log.h. */
EXPORTED void verbsim_refused(int error, const char *format, const char *reason);

/* A verb has failed, perhaps since the adapter lacks a feature: see kernel/features.h. */
EXPORTED void verbsim_verb_failed(const struct ibv_context *context, enum nic_feature feature);
EXPORTED void verbsim_create_qp_failed(const struct ibv_context *context,
				       const struct ibv_qp_init_attr *attr, bool has_send_ops);
