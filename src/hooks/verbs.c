/* The hooks on the verbs that make contexts, CQs and QPs. Each new object gets its wrappers. */

#include <stdatomic.h>

#include "hooks/hooks.h"
#include "hooks/stock.h"
#include "util/trampoline.h"
#include "verbs/comp_cntr_api.h"
#include "verbs/doorbell_calls.h"

#define LIBIBVERBS "libibverbs.so.1"

/* The enum verbsim_reports that the wrappers can promise, or 0 if the device is not simulated. */
static unsigned possible_reports(const struct ibv_context *context)
{
	return has_doorbell_calls() ? verbsim_wrapped_reports(context) : 0;
}

/* Arming always goes through the context's ops, so it is reported even for CQs made unhooked. */
static void promise_arms_only(const struct ibv_context *context)
{
	promise_reports(context, possible_reports(context) & VERBSIM_REPORTS_ARMS);
}

/* No lock is needed. If another thread withdraws the promise early, this QP is only slower. */
void hooks_expect_qp(struct ibv_context *context)
{
	promise_reports(context, possible_reports(context));
}

struct ibv_qp *hooks_adopt_qp(struct ibv_context *context, struct ibv_qp *qp,
			      const struct ibv_qp_init_attr_ex *attr)
{
	promise_arms_only(context);
	if (qp && attr && (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) &&
	    possible_reports(context))
		verbsim_wrap_qp((struct ibv_qp_ex *)qp, attr->send_ops_flags);
	return qp;
}

struct ibv_cq_ex *hooks_adopt_cq(struct ibv_cq_ex *cq)
{
	if (cq && possible_reports(cq->context))
		verbsim_wrap_cq(ibv_cq_ex_to_cq(cq), true);
	return cq;
}

static struct ibv_qp *create_qp_ex(struct ibv_qp *(*stock)(struct ibv_context *,
							   struct ibv_qp_init_attr_ex *),
				   struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_qp *qp;

	hooks_expect_qp(context);
	qp = hooks_adopt_qp(context, stock(context, attr), attr);
	if (!qp)
		report_qp_failure(context, attr);
	return qp;
}
DEFINE_TRAMPOLINE(create_qp_ex, struct ibv_qp *,
		  (struct ibv_context * context, struct ibv_qp_init_attr_ex *attr), context, attr);

static struct ibv_cq_ex *create_cq_ex(struct ibv_cq_ex *(*stock)(struct ibv_context *,
								 struct ibv_cq_init_attr_ex *),
				      struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	return hooks_adopt_cq(stock(context, attr));
}
DEFINE_TRAMPOLINE(create_cq_ex, struct ibv_cq_ex *,
		  (struct ibv_context * context, struct ibv_cq_init_attr_ex *attr), context, attr);

EXPORTED struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
				      struct ibv_comp_channel *channel, int comp_vector)
{
	__auto_type stock = STOCK(LIBIBVERBS, ibv_create_cq, "IBVERBS_1.1");
	struct ibv_cq *cq = stock ? stock(context, cqe, cq_context, channel, comp_vector) : NULL;

	if (cq && possible_reports(context))
		verbsim_wrap_cq(cq, false);
	return cq;
}

EXPORTED struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	__auto_type stock = STOCK(LIBIBVERBS, ibv_create_qp, "IBVERBS_1.1");
	struct ibv_qp *qp;

	if (!stock)
		return NULL;
	hooks_expect_qp(pd->context);
	qp = hooks_adopt_qp(pd->context, stock(pd, attr), NULL);
	if (!qp && has_doorbell_calls())
		verbsim_create_qp_failed(pd->context, attr, false);
	return qp;
}

EXPORTED struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *srq_init_attr)
{
	__auto_type stock = STOCK(LIBIBVERBS, ibv_create_srq, "IBVERBS_1.1");
	struct ibv_srq *srq = stock ? stock(pd, srq_init_attr) : NULL;

	report_failure(!srq, pd->context, NIC_FEATURE_SRQ);
	return srq;
}

EXPORTED int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask,
			  struct ibv_qp_init_attr *init_attr)
{
	__auto_type stock = STOCK(LIBIBVERBS, ibv_query_qp, "IBVERBS_1.1");
	int error = stock ? stock(qp, attr, attr_mask, init_attr) : EOPNOTSUPP;

	report_failure(error, qp->context, NIC_FEATURE_QUERY_QP);
	return error;
}

static struct ibv_mw *alloc_mw(struct ibv_mw *(*stock)(struct ibv_pd *, enum ibv_mw_type),
			       struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct ibv_mw *mw = stock(pd, type);

	report_failure(!mw, pd->context, NIC_FEATURE_WINDOWS);
	return mw;
}
DEFINE_TRAMPOLINE(alloc_mw, struct ibv_mw *, (struct ibv_pd * pd, enum ibv_mw_type type), pd, type);

static void adopt_context(struct ibv_context *context)
{
	struct verbs_context *extended = verbs_get_ctx_op(context, create_cq_ex);

	verbsim_context_opened(context);
	verbsim_wrap_context(context, true);
	WRAP(context->ops.alloc_mw, alloc_mw);
	if (extended) {
		WRAP(extended->create_qp_ex, create_qp_ex);
		WRAP(extended->create_cq_ex, create_cq_ex);
	}
	promise_arms_only(context);
}

/* A libibverbs that has been loaded again must open a device before it is of any use. */
static atomic_uint devices_opened;

EXPORTED struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	__auto_type stock = STOCK(LIBIBVERBS, ibv_open_device, "IBVERBS_1.1");
	struct ibv_context *context = stock ? stock(device) : NULL;

	atomic_fetch_add_explicit(&devices_opened, 1, memory_order_relaxed);
	/* Promising nothing is a way to ask whether the device is simulated. */
	if (context && promise_reports(context, 0))
		adopt_context(context);
	return context;
}

EXPORTED int ibv_close_device(struct ibv_context *context)
{
	__auto_type stock = STOCK(LIBIBVERBS, ibv_close_device, "IBVERBS_1.1");

	if (verbsim_context_closing)
		verbsim_context_closing(context);
	return stock ? stock(context) : -1;
}

/* A program that reads a count is usually waiting for it, so this runs the devices as a poll does.
 */
EXPORTED int ibv_read_comp_cntr(struct ibv_comp_cntr *comp_cntr, uint64_t *value)
{
	static _Thread_local struct {
		__typeof__(&ibv_read_comp_cntr) stock;
		const void *caller;
		unsigned devices_opened;
	} last;
	unsigned opened = atomic_load_explicit(&devices_opened, memory_order_relaxed);

	if (!last.stock || last.caller != __builtin_return_address(0) ||
	    last.devices_opened != opened) {
		last.stock = STOCK(LIBIBVERBS, ibv_read_comp_cntr, "IBVERBS_1.18");
		last.caller = __builtin_return_address(0);
		last.devices_opened = opened;
	}
	if (!last.stock)
		return EOPNOTSUPP;
	if (has_doorbell_calls())
		verbsim_drive(VERBSIM_NO_CQ);
	return last.stock(comp_cntr, value);
}
