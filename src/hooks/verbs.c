/* The hooks on the verbs that all adapters share. */
#include <string.h>

#include "hooks/hooks.h"
#include "hooks/stock.h"
#include "util/trampoline.h"
#include "verbs/doorbell_calls.h"

#define LIBIBVERBS "libibverbs.so.1"

/*
 * What can be promised for each adapter: that needs its stock provider to ring only inside the
 * verbs wrapped here, and a hook on each direct verb that gives the program a ring.
 */
static const struct adapter {
	const char *name_prefix;
	unsigned reports;
	bool reports_receives; /* its receive doorbell is shared, and so is best read at once */
} adapters[] = {
	{ "efa_", VERBSIM_REPORTS_POSTS | VERBSIM_REPORTS_ARMS, false },
	{ "mana_", VERBSIM_REPORTS_POSTS | VERBSIM_REPORTS_ARMS, true },
};

static const struct adapter *adapter_of(const struct ibv_context *context)
{
	static const struct adapter unknown = { "", 0, false };
	const char *name = context->device->name;

	for (size_t i = 0; i < ARRAY_SIZE(adapters); i++)
		if (strncmp(name, adapters[i].name_prefix, strlen(adapters[i].name_prefix)) == 0)
			return &adapters[i];
	return &unknown;
}

/* The data path */

static inline int post_send(int (*stock)(struct ibv_qp *, struct ibv_send_wr *,
					 struct ibv_send_wr **),
			    struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	int status = stock(qp, wr, bad);

	verbsim_sq_doorbell(qp->handle); /* the requests before a bad one still go */
	return status;
}
DEFINE_TRAMPOLINE(post_send, int,
		  (struct ibv_qp * qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad), qp, wr,
		  bad);

static inline int post_recv(int (*stock)(struct ibv_qp *, struct ibv_recv_wr *,
					 struct ibv_recv_wr **),
			    struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	int status = stock(qp, wr, bad);

	verbsim_sq_doorbell(qp->handle);
	return status;
}
DEFINE_TRAMPOLINE(post_recv, int,
		  (struct ibv_qp * qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad), qp, wr,
		  bad);

static inline int wr_complete(int (*stock)(struct ibv_qp_ex *), struct ibv_qp_ex *qp)
{
	int status = stock(qp);

	verbsim_sq_doorbell(qp->qp_base.handle);
	return status;
}
DEFINE_TRAMPOLINE(wr_complete, int, (struct ibv_qp_ex * qp), qp);

/* The devices run between two stock polls, never inside one, where libmana holds its CQ's lock. */
static inline int poll_cq(int (*stock)(struct ibv_cq *, int, struct ibv_wc *), struct ibv_cq *cq,
			  int limit, struct ibv_wc *wcs)
{
	int count = stock(cq, limit, wcs);

	return count == 0 && verbsim_drive() ? stock(cq, limit, wcs) : count;
}
DEFINE_TRAMPOLINE(poll_cq, int, (struct ibv_cq * cq, int limit, struct ibv_wc *wcs), cq, limit,
		  wcs);

/* ibv_next_poll() gets no second look: stock libefa crashes if it is called again after a miss. */
static inline int start_poll(int (*stock)(struct ibv_cq_ex *, struct ibv_poll_cq_attr *),
			     struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
	int status = stock(cq, attr);

	return status == ENOENT && verbsim_drive() ? stock(cq, attr) : status;
}
DEFINE_TRAMPOLINE(start_poll, int, (struct ibv_cq_ex * cq, struct ibv_poll_cq_attr *attr), cq,
		  attr);

static inline int arm_cq(int (*stock)(struct ibv_cq *, int), struct ibv_cq *cq, int solicited_only)
{
	int status = stock(cq, solicited_only);

	if (status == 0)
		verbsim_cq_armed(cq->handle);
	return status;
}
DEFINE_TRAMPOLINE(arm_cq, int, (struct ibv_cq * cq, int solicited_only), cq, solicited_only);

/* Promises */

static unsigned possible_reports(const struct ibv_context *context)
{
	unsigned diverted = 0;

	if (IS_DIVERTED(context->ops.post_send, post_send))
		diverted |= VERBSIM_REPORTS_POSTS;
	if (IS_DIVERTED(context->ops.req_notify_cq, arm_cq))
		diverted |= VERBSIM_REPORTS_ARMS;
	return adapter_of(context)->reports & diverted;
}

/* Arming always goes through the context, so it can be promised for CQs that we never see. */
static void promise_arms_only(const struct ibv_context *context)
{
	promise_reports(context, possible_reports(context) & VERBSIM_REPORTS_ARMS);
}

/* No lock is needed: if another thread ends the promise early, this QP is only slower. */
void hooks_expect_qp(struct ibv_context *context)
{
	promise_reports(context, possible_reports(context));
}

struct ibv_qp *hooks_adopt_qp(struct ibv_context *context, struct ibv_qp *qp,
			      const struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_qp_ex *ex = (struct ibv_qp_ex *)qp;

	promise_arms_only(context);
	if (!qp || !attr || !(attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) ||
	    !IS_DIVERTED(context->ops.post_send, post_send))
		return qp;
	verbsim_check_wrap_qp(ex);
	DIVERT(ex->wr_complete, wr_complete);
	if (!IS_DIVERTED(ex->wr_complete, wr_complete))
		verbsim_qp_exposed(qp->handle);
	return qp;
}

struct ibv_cq_ex *hooks_adopt_cq(struct ibv_cq_ex *cq)
{
	if (!cq || !IS_DIVERTED(cq->context->ops.poll_cq, poll_cq))
		return cq;
	verbsim_check_wrap_cq(ibv_cq_ex_to_cq(cq), true);
	DIVERT(cq->start_poll, start_poll);
	return cq;
}

/* Making objects */

static struct ibv_qp *create_qp_ex(struct ibv_qp *(*stock)(struct ibv_context *,
							   struct ibv_qp_init_attr_ex *),
				   struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	hooks_expect_qp(context);
	return hooks_adopt_qp(context, stock(context, attr), attr);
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

	if (cq && IS_DIVERTED(context->ops.poll_cq, poll_cq))
		verbsim_check_wrap_cq(cq, false);
	return cq;
}

EXPORTED struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	__auto_type stock = STOCK(LIBIBVERBS, ibv_create_qp, "IBVERBS_1.1");

	if (!stock)
		return NULL;
	hooks_expect_qp(pd->context);
	return hooks_adopt_qp(pd->context, stock(pd, attr), NULL);
}

static void adopt_context(struct ibv_context *context)
{
	struct verbs_context *extended = verbs_get_ctx_op(context, create_cq_ex);

	verbsim_context_opened(context);
	verbsim_check_wrap_context(context);
	DIVERT(context->ops.post_send, post_send);
	if (adapter_of(context)->reports_receives)
		DIVERT(context->ops.post_recv, post_recv);
	DIVERT(context->ops.poll_cq, poll_cq);
	DIVERT(context->ops.req_notify_cq, arm_cq);
	if (extended) {
		DIVERT(extended->create_qp_ex, create_qp_ex);
		DIVERT(extended->create_cq_ex, create_cq_ex);
	}
	promise_arms_only(context);
}

EXPORTED struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	__auto_type stock = STOCK(LIBIBVERBS, ibv_open_device, "IBVERBS_1.1");
	struct ibv_context *context = stock ? stock(device) : NULL;

	/* An empty promise asks whether the device is a simulated one. */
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
