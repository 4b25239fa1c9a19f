/* Changing a QP's attributes. Linux's driver leaves the checks to the firmware. */
#include <errno.h>

#include "nic/core/qp_state.h"
#include "nic/ib/connection.h"
#include "nic/mana/driver/driver.h"
#include "nic/rocev2/gids.h"
#include "util/log.h"
#include "util/verb_names.h"

static int check_transition(const struct mana_qp *qp, struct qp_transition transition,
			    uint32_t mask)
{
	/* A provider asks for ERR whenever it sees an error, whatever the state. */
	if (transition.to == IBV_QPS_ERR || transition.to == IBV_QPS_RESET)
		return qp_transition_check((struct qp_transition){ IBV_QPS_ERR, transition.to },
					   qp->base.type, mask);
	if (transition.to == IBV_QPS_SQD)
		return refuse(EOPNOTSUPP, "MANA's QPs cannot be put in SQD");
	if (transition.from != qp->state)
		return refuse(EINVAL, "QP %u is in %s, not %s: reset it", qp->base.qpn,
			      qp_state_name(qp->state), qp_state_name(transition.from));
	return qp_transition_check(transition, qp->base.type, mask);
}

static int check_change(const struct mana_qp *qp, const struct ib_uverbs_modify_qp *attr,
			struct qp_transition transition, struct roce_path *path)
{
	const struct ib_connection_limits limits = { IBV_MTU_4096, MANA_MAX_RD_ATOMIC };
	int err = check_transition(qp, transition, attr->attr_mask);

	if (!err && (attr->attr_mask & IBV_QP_AV))
		err = roce_resolve(&qp->device->base, &attr->dest, path);
	return err ? err : ib_connection_check(attr, limits);
}

int mana_modify_qp(struct nic_qp *base, const struct ib_uverbs_modify_qp *attr, struct udata *udata)
{
	struct mana_qp *qp = mana_qp_of(base);
	struct qp_transition transition = qp_transition_of(attr, qp->commanded_state);
	struct ib_route *route = NULL;
	struct roce_path path;
	int err = udata_expect_nothing(udata);

	if (!err)
		err = check_change(qp, attr, transition, &path);
	if (err)
		return err;
	if (transition.to == IBV_QPS_RTR) {
		route = ib_route_get(&qp->device->port, &path.address,
				     field_get(MANA_QPN_SLOT, attr->dest_qp_num) - 1);
		if (!route)
			return -ENOMEM;
		qp->gid_index = attr->dest.sgid_index;
		memcpy(qp->gid.raw, path.source.raw, sizeof(qp->gid.raw));
		qp->rc.attr.gid_type = path.gid_type;
	}
	mana_rq_sample_doorbell(qp);
	ib_connection_apply(&qp->rc.attr, attr, attr->attr_mask);
	/* MANA executes no atomics, whatever the QP and the MR allow. */
	qp->rc.attr.remote_access &= IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_READ;
	if (transition.to == IBV_QPS_RESET)
		mana_qp_reset(qp);
	else if (transition.to == IBV_QPS_ERR)
		mana_qp_disable(qp);
	else if (route)
		mana_qp_start_responder(qp, route, attr->rq_psn);
	else if (transition.from == IBV_QPS_RTR)
		mana_qp_start_requester(qp, attr->sq_psn);
	mana_uc_configure(qp);
	qp->state = transition.to;
	qp->commanded_state = transition.to;
	return 0;
}
