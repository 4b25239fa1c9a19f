/* Shared receive queues. */
#include "verbs/core.h"
#include "verbs/doorbell_calls.h"

EXPORTED struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *srq_init_attr)
{
	struct ibv_srq *srq = NULL;
	int error = CALL_OPTIONAL(pd->context, create_srq, pd, srq_init_attr, &srq);

	report_failure(error, pd->context, NIC_FEATURE_SRQ);
	return verb_object(error, srq);
}

EXPORTED int ibv_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr, int srq_attr_mask)
{
	return verb_status(CALL_OPTIONAL(srq->context, modify_srq, srq, srq_attr, srq_attr_mask));
}

EXPORTED int ibv_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr)
{
	struct ib_uverbs_query_srq request = { .srq_handle = srq->handle };
	struct ib_uverbs_query_srq_resp reply = { 0 };
	int error = verbsim_cmd(srq->context, COMMAND(QUERY_SRQ, request, reply), NULL);

	if (!error)
		*srq_attr = (struct ibv_srq_attr){ reply.max_wr, reply.max_sge, reply.srq_limit };
	return verb_status(error);
}

EXPORTED int ibv_destroy_srq(struct ibv_srq *srq)
{
	return verb_status(CALL_OPTIONAL(srq->context, destroy_srq, srq));
}

int verbsim_cmd_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *attr, struct ibv_srq *srq,
			   const struct driver_data *driver)
{
	struct ib_uverbs_create_srq request = {
		.user_handle = (uintptr_t)srq,
		.pd_handle = pd->handle,
		.max_wr = attr->attr.max_wr,
		.max_sge = attr->attr.max_sge,
		.srq_limit = attr->attr.srq_limit,
	};
	struct ib_uverbs_create_srq_resp reply = { 0 };
	int error = verbsim_cmd(pd->context, COMMAND(CREATE_SRQ, request, reply), driver);

	if (error)
		return error;
	attr->attr.max_wr = reply.max_wr;
	attr->attr.max_sge = reply.max_sge;
	*srq = (struct ibv_srq){
		.context = pd->context,
		.srq_context = attr->srq_context,
		.pd = pd,
		.handle = reply.srq_handle,
		.mutex = PTHREAD_MUTEX_INITIALIZER,
		.cond = PTHREAD_COND_INITIALIZER,
	};
	return 0;
}

int verbsim_cmd_modify_srq(struct ibv_srq *srq, const struct ibv_srq_attr *attr, int mask,
			   const struct driver_data *driver)
{
	struct ib_uverbs_modify_srq request = {
		.srq_handle = srq->handle,
		.attr_mask = mask,
		.max_wr = attr->max_wr,
		.srq_limit = attr->srq_limit,
	};

	return verbsim_cmd(srq->context, COMMAND_WITHOUT_REPLY(MODIFY_SRQ, request), driver);
}

int verbsim_cmd_destroy_srq(struct ibv_srq *srq)
{
	struct ib_uverbs_destroy_srq request = { .srq_handle = srq->handle };
	struct ib_uverbs_destroy_srq_resp reply = { 0 };
	int error = verbsim_cmd(srq->context, COMMAND(DESTROY_SRQ, request, reply), NULL);

	if (!error)
		await_acknowledgements(&srq->mutex, &srq->cond, &srq->events_completed,
				       reply.events_reported);
	return error;
}
