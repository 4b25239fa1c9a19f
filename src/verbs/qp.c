/* Queue pairs, and their multicast groups. */
#include "verbs/core.h"
#include "verbs/doorbell_calls.h"
#include "verbs/marshal.h"

/* The flags of ibv_query_qp_data_in_order(). */
enum {
	IN_ORDER_RETURN_CAPS = 1 << 0,
	IN_ORDER_DEVICE_ONLY = 1 << 1,
};

struct ibv_qp *core_create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_qp *qp = NULL;
	int error = provider_of(context)->create_qp(context, attr, &qp);

	if (error)
		report_qp_failure(context, attr);
	return verb_object(error, qp);
}

EXPORTED struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
	struct ibv_qp_init_attr_ex attr = extend_qp_attr(pd, qp_init_attr);
	struct ibv_qp *qp = core_create_qp_ex(pd->context, &attr);

	if (qp)
		qp_init_attr->cap = attr.cap;
	return qp;
}

EXPORTED struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
	struct core_qp *core = container_of(qp, struct core_qp, base);

	return core->has_builders ? &core->ex : NULL;
}

EXPORTED int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
	const struct provider *provider = provider_of(qp->context);

	return verb_status(provider->modify_qp ? provider->modify_qp(qp, attr, attr_mask)
					       : verbsim_cmd_modify_qp(qp, attr, attr_mask, NULL));
}

EXPORTED int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask,
			  struct ibv_qp_init_attr *init_attr)
{
	struct ib_uverbs_query_qp request = { .qp_handle = qp->handle, .attr_mask = attr_mask };
	struct ib_uverbs_query_qp_resp reply = { 0 };
	int error = verbsim_cmd(qp->context, COMMAND(QUERY_QP, request, reply), NULL);

	report_failure(error, qp->context, NIC_FEATURE_QUERY_QP);
	if (error)
		return verb_status(error);
	unmarshal_qp_attr(attr, &reply);
	*init_attr = (struct ibv_qp_init_attr){
		.qp_context = qp->qp_context,
		.send_cq = qp->send_cq,
		.recv_cq = qp->recv_cq,
		.srq = qp->srq,
		.cap = attr->cap,
		.qp_type = qp->qp_type,
		.sq_sig_all = reply.sq_sig_all,
	};
	if (attr_mask & IBV_QP_STATE)
		qp->state = attr->qp_state;
	return 0;
}

/* A processor other than x86 may itself reorder what the device wrote in order. */
static bool host_keeps_order(void)
{
#if defined(__x86_64__)
	return true;
#else
	return false;
#endif
}

EXPORTED int ibv_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode op, uint32_t flags)
{
	const struct provider *provider = provider_of(qp->context);
	unsigned order;

	if (!provider->data_in_order || (flags & ~(IN_ORDER_RETURN_CAPS | IN_ORDER_DEVICE_ONLY)) ||
	    !(host_keeps_order() || (flags & IN_ORDER_DEVICE_ONLY)))
		return 0;
	order = provider->data_in_order(qp, op);
	return (int)(flags & IN_ORDER_RETURN_CAPS ? order : order & IN_ORDER_WHOLE_MESSAGE);
}

EXPORTED int ibv_destroy_qp(struct ibv_qp *qp)
{
	return verb_status(provider_of(qp->context)->destroy_qp(qp));
}

/* Attaching and detaching take the same request. */
static int change_membership(uint32_t number, struct ibv_qp *qp, const union ibv_gid *gid,
			     uint16_t lid)
{
	struct ib_uverbs_attach_mcast request = { .qp_handle = qp->handle, .mlid = lid };
	struct command command = { number, WITH_REQUEST(request) };

	memcpy(request.gid, gid->raw, sizeof(request.gid));
	return verbsim_cmd(qp->context, &command, NULL);
}

EXPORTED int ibv_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	return verb_status(change_membership(IB_USER_VERBS_CMD_ATTACH_MCAST, qp, gid, lid));
}

EXPORTED int ibv_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	return verb_status(change_membership(IB_USER_VERBS_CMD_DETACH_MCAST, qp, gid, lid));
}

int verbsim_cmd_create_qp(struct ibv_qp_init_attr_ex *attr, struct ibv_qp *qp,
			  const struct driver_data *driver)
{
	struct ib_uverbs_create_qp request = {
		.user_handle = (uintptr_t)qp,
		.pd_handle = attr->pd->handle,
		.send_cq_handle = attr->send_cq->handle,
		.recv_cq_handle = attr->recv_cq->handle,
		.srq_handle = attr->srq ? attr->srq->handle : 0,
		.sq_sig_all = attr->sq_sig_all != 0,
		.qp_type = attr->qp_type,
		.is_srq = attr->srq != NULL,
	};
	struct ib_uverbs_create_qp_resp reply = { 0 };
	int error;

	COPY_QP_CAP(&request, &attr->cap);
	error = verbsim_cmd(attr->pd->context, COMMAND(CREATE_QP, request, reply), driver);
	if (error)
		return error;
	COPY_QP_CAP(&attr->cap, &reply);
	*qp = (struct ibv_qp){
		.context = attr->pd->context,
		.qp_context = attr->qp_context,
		.pd = attr->pd,
		.send_cq = attr->send_cq,
		.recv_cq = attr->recv_cq,
		.srq = attr->srq,
		.handle = reply.qp_handle,
		.qp_num = reply.qpn,
		.state = IBV_QPS_RESET,
		.qp_type = attr->qp_type,
		.mutex = PTHREAD_MUTEX_INITIALIZER,
		.cond = PTHREAD_COND_INITIALIZER,
	};
	return 0;
}

int verbsim_cmd_modify_qp(struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask,
			  const struct driver_data *driver)
{
	struct ib_uverbs_modify_qp request;
	int error;

	if ((unsigned)mask >= IBV_QP_RATE_LIMIT)
		return lacks(qp->context, "modify_qp with a rate limit or a later attribute");
	marshal_qp_changes(&request, attr, mask);
	request.qp_handle = qp->handle;
	error = verbsim_cmd(qp->context, COMMAND_WITHOUT_REPLY(MODIFY_QP, request), driver);
	if (!error && (mask & IBV_QP_STATE))
		qp->state = attr->qp_state;
	return error;
}

int verbsim_cmd_destroy_qp(struct ibv_qp *qp)
{
	struct ib_uverbs_destroy_qp request = { .qp_handle = qp->handle };
	struct ib_uverbs_destroy_qp_resp reply = { 0 };
	int error = verbsim_cmd(qp->context, COMMAND(DESTROY_QP, request, reply), NULL);

	if (!error)
		await_acknowledgements(&qp->mutex, &qp->cond, &qp->events_completed,
				       reply.events_reported);
	return error;
}
