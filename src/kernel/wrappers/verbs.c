/*
 * The wrappers of a provider's post, poll and arm functions. They have three jobs:
 *
 * - A stock provider makes no doorbell calls, so the wrappers make them. The caller's thread then
 *   runs the device, as it does with a built-in provider.
 * - Under `--check`, they tell the checker about each call (checked.h).
 * - They let faults fail or delay a call (kernel/faults/calls.h).
 *
 * A built-in provider is wrapped only in a run that needs one of the last two.
 */
#include "check/check.h"
#include "config/run_config.h"
#include "engine/engine.h"
#include "kernel/doorbell.h"
#include "kernel/faults/calls.h"
#include "kernel/memory/user_memory.h"
#include "kernel/uverbs/context.h"
#include "kernel/wrappers/checked.h"
#include "util/flush_verb.h"
#include "util/trampoline.h"
#include "util/verb_opcodes.h"

/* A process has one libibverbs, so this is set when its first context opens, or never. */
static atomic_bool has_stock_providers;

/* Whether the run needs the checker or faults. Set before the first context is wrapped. */
static atomic_bool has_watchers;

static bool is_watched(void)
{
	return unlikely(atomic_load_explicit(&has_watchers, memory_order_relaxed));
}

static bool is_stock(void)
{
	return atomic_load_explicit(&has_stock_providers, memory_order_relaxed);
}

/* Rings even after a failed post, since the requests before the bad one were accepted. */
static int ring_doorbell(const struct ibv_qp *qp, int status)
{
	if (is_stock())
		verbsim_sq_doorbell(qp->handle);
	return status;
}

/* Defines watched_POST(), which lets a fault fail the whole list, and otherwise tells the checker.
 */
#define DEFINE_WATCHED(post, call, queue_type, wr_type, object_type)                               \
	static NOINLINE int watched_##post(post##_fn *next, struct queue_type *queue,              \
					   struct wr_type *wr, struct wr_type **bad)               \
	{                                                                                          \
		int error = call_faults_before_post(call, &(object_type), queue->handle);          \
                                                                                                   \
		if (!error)                                                                        \
			return check_is_on ? checked_##post(next, queue, wr, bad)                  \
					   : next(queue, wr, bad);                                 \
		if (bad)                                                                           \
			*bad = wr;                                                                 \
		errno = error;                                                                     \
		return error;                                                                      \
	}

DEFINE_WATCHED(post_send, FAULT_POST_SEND, ibv_qp, ibv_send_wr, qp_type)
DEFINE_WATCHED(post_recv, FAULT_POST_RECV, ibv_qp, ibv_recv_wr, qp_type)
DEFINE_WATCHED(post_srq_recv, FAULT_POST_RECV, ibv_srq, ibv_recv_wr, srq_type)

static inline int post_send(post_send_fn *next, struct ibv_qp *qp, struct ibv_send_wr *wr,
			    struct ibv_send_wr **bad)
{
	int status;

	user_wrapper_frame = (uintptr_t)__builtin_frame_address(0);
	status = is_watched() ? watched_post_send(next, qp, wr, bad) : next(qp, wr, bad);
	user_wrapper_frame = 0;
	if (unlikely(status) && is_atomic_request(wr))
		verbsim_verb_failed(qp->context, NIC_FEATURE_ATOMICS);
	return ring_doorbell(qp, status);
}
DEFINE_TRAMPOLINE(post_send, int,
		  (struct ibv_qp * qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad), qp, wr,
		  bad);

static inline int post_recv(post_recv_fn *next, struct ibv_qp *qp, struct ibv_recv_wr *wr,
			    struct ibv_recv_wr **bad)
{
	int status = is_watched() ? watched_post_recv(next, qp, wr, bad) : next(qp, wr, bad);

	if (is_stock())
		receive_doorbell(qp->handle);
	return status;
}
DEFINE_TRAMPOLINE(post_recv, int,
		  (struct ibv_qp * qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad), qp, wr,
		  bad);
DEFINE_TRAMPOLINE(watched_post_srq_recv, int,
		  (struct ibv_srq * srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad), srq, wr,
		  bad);

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define UNWRAP(...) __VA_ARGS__
/* Defines a wrapper of an ibv_wr_*() function that runs `tell` to inform the checker. */
#define DEFINE_CHECKED(name, tell, parameters, ...)                                                \
	static inline void name(void(*next) parameters, UNWRAP parameters)                         \
	{                                                                                          \
		tell;                                                                              \
		next(__VA_ARGS__);                                                                 \
	}                                                                                          \
	DEFINE_VOID_TRAMPOLINE(name, parameters, __VA_ARGS__)
#define DEFINE_BUILDER(name, ...) DEFINE_CHECKED(name, checked_batch_add(qp), __VA_ARGS__)
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_CHECKED(wr_start, checked_batch_start(), (struct ibv_qp_ex * qp), qp);
DEFINE_CHECKED(wr_abort, checked_batch_drop(qp, 0), (struct ibv_qp_ex * qp), qp);
DEFINE_BUILDER(wr_send, (struct ibv_qp_ex * qp), qp);
DEFINE_BUILDER(wr_send_imm, (struct ibv_qp_ex * qp, __be32 immediate), qp, immediate);
DEFINE_BUILDER(wr_rdma, (struct ibv_qp_ex * qp, uint32_t rkey, uint64_t address), qp, rkey,
	       address);
DEFINE_BUILDER(wr_rdma_imm,
	       (struct ibv_qp_ex * qp, uint32_t rkey, uint64_t address, __be32 immediate), qp, rkey,
	       address, immediate);

DEFINE_BUILDER(wr_invalidate, (struct ibv_qp_ex * qp, uint32_t rkey), qp, rkey);
DEFINE_BUILDER(wr_fetch_add, (struct ibv_qp_ex * qp, uint32_t rkey, uint64_t address, uint64_t add),
	       qp, rkey, address, add);
DEFINE_BUILDER(wr_cmp_swp,
	       (struct ibv_qp_ex * qp, uint32_t rkey, uint64_t address, uint64_t compare,
		uint64_t swap),
	       qp, rkey, address, compare, swap);
DEFINE_BUILDER(wr_atomic_write,
	       (struct ibv_qp_ex * qp, uint32_t rkey, uint64_t address, const void *bytes), qp,
	       rkey, address, bytes);
DEFINE_BUILDER(wr_bind_mw,
	       (struct ibv_qp_ex * qp, struct ibv_mw *mw, uint32_t rkey,
		const struct ibv_mw_bind_info *info),
	       qp, mw, rkey, info);
DEFINE_BUILDER(wr_flush,
	       (struct ibv_qp_ex * qp, uint32_t rkey, uint64_t address, size_t length,
		uint8_t placement, uint8_t selectivity),
	       qp, rkey, address, length, placement, selectivity);

static inline int bind_mw(int (*next)(struct ibv_qp *, struct ibv_mw *, struct ibv_mw_bind *),
			  struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	int status;

	checked_bind_start(qp, bind->wr_id);
	status = next(qp, mw, bind);
	if (status)
		checked_bind_drop(qp);
	return status;
}
DEFINE_TRAMPOLINE(bind_mw, int, (struct ibv_qp * qp, struct ibv_mw *mw, struct ibv_mw_bind *bind),
		  qp, mw, bind);

static inline int wr_complete(int (*next)(struct ibv_qp_ex *), struct ibv_qp_ex *qp)
{
	int status = is_watched() ? call_faults_before_post(FAULT_POST_SEND, &qp_type,
							    qp->qp_base.handle)
				  : 0;

	if (unlikely(status)) {
		qp->wr_abort(qp);
		return status;
	}
	user_wrapper_frame = (uintptr_t)__builtin_frame_address(0);
	status = next(qp);
	user_wrapper_frame = 0;
	if (unlikely(status) && check_is_on)
		checked_batch_drop(qp, status);
	return ring_doorbell(&qp->qp_base, status);
}
DEFINE_TRAMPOLINE(wr_complete, int, (struct ibv_qp_ex * qp), qp);

/*
 * After an empty poll, runs the devices and polls again. They must not run inside a stock
 * provider's poll, where libmana holds its CQ's lock.
 */
static inline int poll_and_drive(int (*next)(struct ibv_cq *, int, struct ibv_wc *),
				 struct ibv_cq *cq, int limit, struct ibv_wc *wcs)
{
	int count = next(cq, limit, wcs);

	return count == 0 && is_stock() && verbsim_drive(cq->handle) ? next(cq, limit, wcs) : count;
}

static NOINLINE int watched_poll(int (*next)(struct ibv_cq *, int, struct ibv_wc *),
				 struct ibv_cq *cq, int limit, struct ibv_wc *wcs)
{
	int error = call_faults_before_poll(cq->handle);
	int count = error ? -error : poll_and_drive(next, cq, limit, wcs);

	if (count >= 0 && limit > 0 && check_is_on)
		checked_poll(cq->handle, wcs, count);
	if (count > 0)
		call_faults_after_completions(cq->handle);
	return count;
}

static inline int poll_cq(int (*next)(struct ibv_cq *, int, struct ibv_wc *), struct ibv_cq *cq,
			  int limit, struct ibv_wc *wcs)
{
	return is_watched() ? watched_poll(next, cq, limit, wcs)
			    : poll_and_drive(next, cq, limit, wcs);
}
DEFINE_TRAMPOLINE(poll_cq, int, (struct ibv_cq * cq, int limit, struct ibv_wc *wcs), cq, limit,
		  wcs);

static int end_extended_poll(const struct ibv_cq_ex *cq, int status)
{
	if (!is_watched())
		return status;
	/* The opcode is left out, since reading it is the program's choice. */
	if (check_is_on && (status == 0 || status == ENOENT))
		checked_poll(cq->handle,
			     &(struct ibv_wc){ .wr_id = cq->wr_id, .status = cq->status },
			     status == 0);
	if (status == 0)
		call_faults_after_completions(cq->handle);
	return status;
}

static inline int start_poll(int (*next)(struct ibv_cq_ex *, struct ibv_poll_cq_attr *),
			     struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
	int status = is_watched() ? call_faults_before_poll(cq->handle) : 0;

	if (unlikely(status))
		return status;
	status = next(cq, attr);
	if (status == ENOENT && is_stock() && verbsim_drive(cq->handle))
		status = next(cq, attr);
	return end_extended_poll(cq, status);
}
DEFINE_TRAMPOLINE(start_poll, int, (struct ibv_cq_ex * cq, struct ibv_poll_cq_attr *attr), cq,
		  attr);

/* No second try here: stock libefa crashes if next_poll is called again after ENOENT. */
static inline int next_poll(int (*next)(struct ibv_cq_ex *), struct ibv_cq_ex *cq)
{
	return end_extended_poll(cq, next(cq));
}
DEFINE_TRAMPOLINE(next_poll, int, (struct ibv_cq_ex * cq), cq);

static inline int arm_cq(int (*next)(struct ibv_cq *, int), struct ibv_cq *cq, int solicited_only)
{
	int status;

	if (is_watched())
		call_faults_before_arm(cq->handle);
	if (check_is_on)
		checked_arm(cq->handle, solicited_only);
	status = next(cq, solicited_only);
	if (status == 0 && is_stock())
		verbsim_cq_armed(cq->handle);
	return status;
}
DEFINE_TRAMPOLINE(arm_cq, int, (struct ibv_cq * cq, int solicited_only), cq, solicited_only);

/* Whether the provider's receive doorbell must be reported. */
static bool reports_receive_doorbell(const struct ibv_context *user)
{
	struct context *context;
	bool must;

	engine_enter();
	must = context_find(user->cmd_fd, &context) == 0 &&
	       context->config->model->driver->needs_receive_doorbell;
	engine_leave();
	return must;
}

void verbsim_wrap_context(struct ibv_context *context, bool has_stock_provider)
{
	const struct run_config *run = run_config_get();

	if (check_is_on || (run && run->has_call_faults))
		has_watchers = true;
	if (has_stock_provider)
		has_stock_providers = true;
	else if (!is_watched())
		return;
	WRAP(context->ops.req_notify_cq, arm_cq);
	WRAP(context->ops.post_send, post_send);
	WRAP(context->ops.poll_cq, poll_cq);
	if (is_watched() || reports_receive_doorbell(context))
		WRAP(context->ops.post_recv, post_recv);
	if (is_watched())
		WRAP(context->ops.post_srq_recv, watched_post_srq_recv);
	if (check_is_on)
		WRAP(context->ops.bind_mw, bind_mw);
}

unsigned verbsim_wrapped_reports(const struct ibv_context *context)
{
	return (IS_WRAPPED(context->ops.post_send, post_send) ? VERBSIM_REPORTS_POSTS : 0) |
	       (IS_WRAPPED(context->ops.req_notify_cq, arm_cq) ? VERBSIM_REPORTS_ARMS : 0);
}

void verbsim_wrap_qp(struct ibv_qp_ex *qp, uint64_t operations)
{
	if (is_watched() || is_stock())
		WRAP(qp->wr_complete, wr_complete);
	if (is_stock() && !IS_WRAPPED(qp->wr_complete, wr_complete))
		verbsim_qp_exposed(qp->qp_base.handle);
	if (!check_is_on)
		return;
	WRAP(qp->wr_start, wr_start);
	WRAP(qp->wr_abort, wr_abort);
	WRAP(qp->wr_send, wr_send);
	WRAP(qp->wr_send_imm, wr_send_imm);
	WRAP(qp->wr_rdma_read, wr_rdma);
	WRAP(qp->wr_rdma_write, wr_rdma);
	WRAP(qp->wr_rdma_write_imm, wr_rdma_imm);
	WRAP(qp->wr_send_inv, wr_invalidate);
	WRAP(qp->wr_local_inv, wr_invalidate);
	WRAP(qp->wr_atomic_fetch_add, wr_fetch_add);
	WRAP(qp->wr_atomic_cmp_swp, wr_cmp_swp);
	WRAP(qp->wr_bind_mw, wr_bind_mw);
	/* An older provider's structure ends before these. */
	if (operations & IBV_QP_EX_WITH_ATOMIC_WRITE)
		WRAP(qp->wr_atomic_write, wr_atomic_write);
	if (operations & QP_EX_WITH_FLUSH)
		WRAP(*wr_flush_of(qp), wr_flush);
}

void verbsim_wrap_cq(struct ibv_cq *cq, bool is_extended)
{
	struct ibv_cq_ex *ex = (struct ibv_cq_ex *)cq;

	if (is_extended && (is_watched() || is_stock()))
		WRAP(ex->start_poll, start_poll);
	if (is_extended && is_watched())
		WRAP(ex->next_poll, next_poll);
	if (!check_is_on)
		return;
	checked_cq_set_wrapped(cq->handle,
			       !is_extended || (IS_WRAPPED(ex->start_poll, start_poll) &&
						IS_WRAPPED(ex->next_poll, next_poll)));
}
