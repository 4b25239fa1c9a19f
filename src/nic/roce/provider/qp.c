/* Creating, resetting and destroying queue pairs, and posting receives to them. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "nic/roce/provider/provider.h"
#include "util/flush_verb.h"
#include "util/log.h"
#include "util/verb_names.h"
#include "verbs/doorbell_calls.h"

enum {
	UD_OPERATIONS = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM,
	/* As with Soft-RoCE, a UC QP may ask for send with invalidate, though the request fails. */
	UC_OPERATIONS = UD_OPERATIONS | IBV_QP_EX_WITH_RDMA_WRITE |
			IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | IBV_QP_EX_WITH_BIND_MW |
			IBV_QP_EX_WITH_LOCAL_INV | IBV_QP_EX_WITH_SEND_WITH_INV,
	RC_OPERATIONS = UC_OPERATIONS | IBV_QP_EX_WITH_RDMA_READ |
			IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD |
			IBV_QP_EX_WITH_ATOMIC_WRITE | QP_EX_WITH_FLUSH,
	KNOWN_ATTRIBUTES = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS |
			   IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
};

static int check_creation(const struct ibv_qp_init_attr_ex *attr)
{
	static const uint64_t operations[] = { [IBV_QPT_RC] = RC_OPERATIONS,
					       [IBV_QPT_UC] = UC_OPERATIONS,
					       [IBV_QPT_UD] = UD_OPERATIONS };

	if (attr->qp_type < IBV_QPT_RC || attr->qp_type > IBV_QPT_UD)
		return refuse(EOPNOTSUPP, "roce has RC, UC and UD, but no %s QPs",
			      qp_type_name(attr->qp_type));
	if ((attr->comp_mask & ~KNOWN_ATTRIBUTES) ||
	    ((attr->comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS) && attr->create_flags))
		return refuse(
			EOPNOTSUPP,
			"a QP's comp_mask is %#x, but roce takes only a PD and send_ops_flags",
			attr->comp_mask);
	if ((attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) &&
	    (attr->send_ops_flags & ~operations[attr->qp_type]))
		return refuse(EOPNOTSUPP, "%s QPs lack the send_ops_flags %#" PRIx64,
			      qp_type_name(attr->qp_type),
			      attr->send_ops_flags & ~operations[attr->qp_type]);
	if (!(attr->comp_mask & IBV_QP_INIT_ATTR_PD) || !attr->pd || !attr->send_cq ||
	    !attr->recv_cq)
		return refuse(EINVAL, "a QP needs a PD, a send CQ and a receive CQ");
	return 0;
}

int roce_user_create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
			struct ibv_qp **created)
{
	struct roce_create_qp_reply reply = { 0 };
	struct driver_data driver = { WITH_REPLY(reply) };
	struct roce_user_qp *qp;
	int error = check_creation(attr);

	if (error)
		return error;
	qp = calloc(1, sizeof(*qp));
	error = qp ? verbsim_cmd_create_qp(attr, &qp->core.base, &driver) : -ENOMEM;
	if (error) {
		free(qp);
		return error;
	}
	core_pd_count_queue(attr->pd, 1);
	qp->cap = attr->cap;
	qp->sends.lock.unshared = roce_is_single_threaded(attr->pd);
	qp->receives.lock.unshared = qp->sends.lock.unshared;
	/* In the order in which the device made them, so that Linux can merge the mappings. */
	error = attr->srq ? 0 : roce_map_ring(context, reply.receives, &qp->receives);
	if (!error)
		error = roce_map_ring(context, reply.sends, &qp->sends);
	if (error) {
		roce_user_destroy_qp(&qp->core.base);
		return error;
	}
	qp->core.has_builders = attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	if (qp->core.has_builders)
		roce_set_builders(&qp->core.ex);
	*created = &qp->core.base;
	return 0;
}

/*
 * The providers of cards remove a QP's unpolled CQEs when it is reset or destroyed, and programs
 * count on that. rxe's provider leaves them.
 */
static void remove_completions(const struct ibv_qp *qp)
{
	roce_remove_completions(qp->recv_cq, qp->qp_num);
	if (qp->send_cq != qp->recv_cq)
		roce_remove_completions(qp->send_cq, qp->qp_num);
}

int roce_user_modify_qp(struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask)
{
	int error = verbsim_cmd_modify_qp(qp, attr, mask, NULL);

	if (!error && (mask & IBV_QP_STATE) && attr->qp_state == IBV_QPS_RESET)
		remove_completions(qp);
	return error;
}

int roce_user_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	struct roce_user_ring *ring = &to_roce_qp(qp)->receives;
	int status;

	if (unlikely(qp->srq || qp->state == IBV_QPS_RESET)) {
		if (bad)
			*bad = wr;
		return -refuse(EINVAL, "QP %u takes no receives: it is in RESET, or has an SRQ",
			       qp->qp_num);
	}
	status = roce_post_receives(ring, to_roce_qp(qp)->cap.max_recv_sge, wr, bad);
	/*
	 * The word after the last slot is set while the QP is in error: see ib_queue_flush_flag().
	 * Reading it with a read-modify-write orders the read after the post.
	 */
	if (unlikely(
		    atomic_fetch_add((_Atomic uint32_t *)roce_slot(ring, ring->index_mask + 1), 0)))
		verbsim_sq_doorbell(qp->handle);
	return status;
}

int roce_user_destroy_qp(struct ibv_qp *qp)
{
	int error = verbsim_cmd_destroy_qp(qp);

	if (error)
		return error;
	remove_completions(qp);
	core_pd_count_queue(qp->pd, -1);
	verbsim_cmd_unmap(&to_roce_qp(qp)->sends.memory);
	verbsim_cmd_unmap(&to_roce_qp(qp)->receives.memory);
	free(to_roce_qp(qp));
	return 0;
}
