/* Changing and reading a queue pair's attributes. */
#include <errno.h>

#include "nic/core/qp_state.h"
#include "nic/efa/driver/driver.h"
#include "util/log.h"
#include "util/verb_names.h"

enum {
	SHARED_ATTRIBUTES = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY |
			    IBV_QP_SQ_PSN | IBV_QP_RNR_RETRY,
	MODIFIABLE = SHARED_ATTRIBUTES | IBV_QP_CUR_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY,
	QUERYABLE = SHARED_ATTRIBUTES | IBV_QP_CAP,
	PSN_MASK = 0xffffff,
};

static int check_change(const struct efa_qp *qp, const struct ib_uverbs_modify_qp *attr,
			struct qp_transition transition)
{
	uint32_t mask = attr->attr_mask;
	/* The one way in which SRD's transitions differ from UD's. */
	bool takes_rnr_retry =
		qp->is_srd && transition.from == IBV_QPS_RTR && transition.to == IBV_QPS_RTS;
	int err;

	if (mask & ~MODIFIABLE)
		return refuse(EOPNOTSUPP, "EFA cannot modify QP attributes %s",
			      qp_attribute_names(mask & ~MODIFIABLE).text);
	err = qp_transition_check(transition, IBV_QPT_UD,
				  takes_rnr_retry ? mask & ~IBV_QP_RNR_RETRY : mask);
	if (err)
		return err;
	if ((mask & IBV_QP_PKEY_INDEX) && attr->pkey_index)
		return refuse(EOPNOTSUPP, "P_Key index %u is not EFA's only one, 0",
			      attr->pkey_index);
	if ((mask & IBV_QP_RNR_RETRY) && attr->rnr_retry > SRD_RNR_FOREVER)
		return refuse(EINVAL, "rnr_retry %u is over %u", attr->rnr_retry, SRD_RNR_FOREVER);
	if (qp->state == IBV_QPS_ERR && transition.to != IBV_QPS_ERR &&
	    transition.to != IBV_QPS_RESET)
		return refuse(EINVAL, "QP %u is in error, and must be reset first", qp->base.qpn);
	return 0;
}

int efa_modify_qp(struct nic_qp *base, const struct ib_uverbs_modify_qp *attr, struct udata *udata)
{
	struct efa_qp *qp = efa_qp_of(base);
	struct qp_transition transition = qp_transition_of(attr, qp->commanded_state);
	int err = udata_expect_nothing(udata);

	if (!err)
		err = check_change(qp, attr, transition);
	if (err)
		return err;
	if (attr->attr_mask & IBV_QP_QKEY)
		qp->qkey = attr->qkey;
	if (attr->attr_mask & IBV_QP_SQ_PSN)
		qp->sq_psn = attr->sq_psn & PSN_MASK;
	if (attr->attr_mask & IBV_QP_RNR_RETRY)
		qp->rnr_retry = attr->rnr_retry;
	qp->commanded_state = transition.to;
	efa_qp_set_state(qp, transition.to);
	return efa_count_command(qp->device, 0);
}

int efa_query_qp(struct nic_qp *base, uint32_t mask, struct ib_uverbs_query_qp_resp *attr)
{
	struct efa_qp *qp = efa_qp_of(base);

	if (mask & ~QUERYABLE)
		return refuse(EOPNOTSUPP, "EFA cannot report QP attributes %s",
			      qp_attribute_names(mask & ~QUERYABLE).text);
	attr->qp_state = qp->state;
	attr->cur_qp_state = qp->state;
	attr->qkey = qp->qkey;
	attr->sq_psn = qp->sq_psn;
	attr->sq_draining = qp->state == IBV_QPS_SQD && qp->works_in_use;
	attr->rnr_retry = qp->rnr_retry;
	attr->port_num = 1;
	attr->max_send_wr = base->cap.max_send_wr;
	attr->max_recv_wr = base->cap.max_recv_wr;
	attr->max_send_sge = base->cap.max_send_sge;
	attr->max_recv_sge = base->cap.max_recv_sge;
	attr->max_inline_data = base->cap.max_inline_data;
	return efa_count_command(qp->device, 0);
}
