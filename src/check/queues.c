#include "check/queues.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "check/ends.h"
#include "check/receives.h"
#include "check/requests.h"
#include "check/tracing.h"
#include "check/work.h"
#include "util/bits.h"

struct check_cq *check_cq_new(const char *adapter_name, uint32_t handle, uint32_t depth)
{
	struct check_cq *cq = malloc(sizeof(*cq));

	if (cq)
		*cq = (struct check_cq){ .adapter_name = adapter_name,
					 .handle = handle,
					 .depth = depth,
					 .site = stack_here() };
	return cq;
}

void check_cq_free(struct check_cq *cq)
{
	free(cq);
}

/* An SRQ counts once, however many of the CQ's QPs share it. */
static uint64_t demand_on(const struct check_cq *cq, const struct check_qp *qp)
{
	return cq->demand + (qp->srq && cq == qp->recv_cq ? qp->srq->cap.max_recv_wr : 0);
}

static void check_room(const struct check_qp *qp, const struct check_cq *cq)
{
	struct finding finding = { .rule = RULE_CQ_TOO_SMALL,
				   .other_action = "the CQ was made",
				   .other_site = cq->site };

	if (demand_on(cq, qp) <= cq->depth)
		return;
	finding.site = stack_here();
	finding_add(&finding,
		    "%s: its CQ %u has %u entries, but now serves queues of at least %" PRIu64
		    " requests",
		    qp->name, cq->handle, cq->depth, demand_on(cq, qp));
	finding_report(&finding);
}

void check_cq_overran(const struct check_qp *qp, const struct check_cq *cq)
{
	struct finding finding = { .rule = RULE_CQ_OVERRUN,
				   .variant = cq->site,
				   .other_action = "the CQ was made",
				   .other_site = cq->site };

	if (!finding_is_new(&finding))
		return;
	finding_add(&finding,
		    "%s: a completion found all %u entries of CQ %u unpolled, so one is lost; its "
		    "queues hold at least %" PRIu64 " requests",
		    qp->name, cq->depth, cq->handle, demand_on(cq, qp));
	finding_print(&finding);
}

void check_receive_reported(const struct check_qp *qp)
{
	struct check_cq *cq = qp->recv_cq;

	if (cq->is_wrapped && ++cq->receives_in > cq->receives_out + cq->depth)
		check_cq_overran(qp, cq);
}

static uint32_t least_asked(const struct check_qp_attr *attr, uint32_t depth)
{
	return attr->is_cap_rounded && depth ? depth / 2 + 1 : depth;
}

struct check_qp *check_qp_new(const struct check_qp_attr *attr)
{
	/* Some providers round the depth up, and a post is recorded even if it is then refused. */
	uint32_t room = (uint32_t)round_up_pow2(attr->cap.max_send_wr + 1);
	struct check_qp *qp = calloc(1, sizeof(*qp) + room * sizeof(qp->posted_sends[0]));

	if (!qp)
		return NULL;
	if (attr->send_cq)
		(void)snprintf(qp->name, sizeof(qp->name), "%s QP %u (0x%x)", attr->adapter_name,
			       attr->number, attr->number);
	else
		(void)snprintf(qp->name, sizeof(qp->name), "%s SRQ %u", attr->adapter_name,
			       attr->number);
	qp->domain = attr->domain;
	qp->qpn = attr->number;
	qp->cap = attr->cap;
	qp->send_cq = attr->send_cq;
	qp->recv_cq = attr->recv_cq;
	qp->srq = attr->srq;
	qp->posted_send_capacity = room;
	list_init(&qp->receives);
	list_init(&qp->requests);
	qp->address = attr->address;
	qp->settings.type = attr->type;
	trace_queue(qp, (struct trace_record){ .kind = TRACE_QUEUE_MADE, .number = attr->type },
		    program_invocation_short_name);
	if (!qp->send_cq)
		return qp;
	qp->send_demand = least_asked(attr, qp->cap.max_send_wr);
	qp->receive_demand = qp->srq ? 0 : least_asked(attr, qp->cap.max_recv_wr);
	qp->send_cq->demand += qp->send_demand;
	qp->recv_cq->demand += qp->receive_demand;
	check_room(qp, qp->send_cq);
	if (qp->recv_cq != qp->send_cq)
		check_room(qp, qp->recv_cq);
	return qp;
}

void check_qp_entered(struct check_qp *qp, enum ibv_qp_state state)
{
	qp->settings.state = (uint8_t)state;
	ends_publish(qp);
	trace_queue(qp, (struct trace_record){ .kind = TRACE_STATE_CHANGED, .number = state },
		    NULL);
}

void check_qp_modified(struct check_qp *qp, const struct qp_settings *settings, bool sets_state)
{
	qp->settings = *settings;
	if (!sets_state) {
		ends_publish(qp);
		return;
	}
	check_qp_entered(qp, settings->state);
	if (settings->state != IBV_QPS_RESET && settings->state != IBV_QPS_ERR)
		return;
	trace_queue(qp, (struct trace_record){ .kind = TRACE_QUEUE_EMPTIED }, NULL);
	qp->has_compared_ends = false;
	requests_drop(qp);
	receives_drop(qp);
}

void check_qp_free(struct check_qp *qp)
{
	trace_queue(qp, (struct trace_record){ .kind = TRACE_QUEUE_EMPTIED }, NULL);
	ends_retire(qp);
	requests_drop(qp);
	receives_drop(qp);
	if (qp->send_cq) {
		qp->send_cq->demand -= qp->send_demand;
		qp->recv_cq->demand -= qp->receive_demand;
	}
	free(qp);
}
