/* Completion queues. */
#include "verbs/core.h"
#include "verbs/doorbell_calls.h"

struct ibv_cq_ex *core_create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	struct ibv_cq_ex *cq = NULL;
	int error = provider_of(context)->create_cq(context, attr, &cq);

	return verb_object(error, cq);
}

EXPORTED struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
				      struct ibv_comp_channel *channel, int comp_vector)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = cqe,
		.cq_context = cq_context,
		.channel = channel,
		.comp_vector = comp_vector,
	};
	struct ibv_cq *cq = ibv_cq_ex_to_cq(core_create_cq_ex(context, &attr));

	if (cq && verbsim_wrap_cq)
		verbsim_wrap_cq(cq, false);
	return cq;
}

EXPORTED int ibv_resize_cq(struct ibv_cq *cq, int cqe)
{
	int error = CALL_OPTIONAL(cq->context, resize_cq, cq, cqe);

	report_failure(error, cq->context, NIC_FEATURE_RESIZE_CQ);
	return verb_status(error);
}

EXPORTED int ibv_destroy_cq(struct ibv_cq *cq)
{
	return verb_status(provider_of(cq->context)->destroy_cq(cq));
}

static void count_channel_users(struct ibv_comp_channel *channel, int change)
{
	if (!channel)
		return;
	pthread_mutex_lock(&channel->context->mutex);
	channel->refcnt += change;
	pthread_mutex_unlock(&channel->context->mutex);
}

int verbsim_cmd_create_cq(struct ibv_context *context, const struct ibv_cq_init_attr_ex *attr,
			  struct ibv_cq *cq, const struct driver_data *driver)
{
	bool has_timestamps = attr->wc_flags & (IBV_WC_EX_WITH_COMPLETION_TIMESTAMP |
						IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK);
	struct ib_uverbs_ex_create_cq request = {
		.user_handle = (uintptr_t)cq,
		.cqe = attr->cqe,
		.comp_vector = attr->comp_vector,
		.comp_channel = attr->channel ? attr->channel->fd : -1,
		.flags = has_timestamps && provider_of(context)->has_timestamps
				 ? IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION
				 : 0,
	};
	struct ib_uverbs_ex_create_cq_resp reply = { 0 };
	int error = verbsim_cmd(context, EXTENDED_COMMAND(CREATE_CQ, request, reply), driver);

	if (error)
		return error;
	*cq = (struct ibv_cq){
		.context = context,
		.channel = attr->channel,
		.cq_context = attr->cq_context,
		.handle = reply.base.cq_handle,
		.cqe = (int)reply.base.cqe,
		.mutex = PTHREAD_MUTEX_INITIALIZER,
		.cond = PTHREAD_COND_INITIALIZER,
	};
	count_channel_users(cq->channel, 1);
	return 0;
}

int verbsim_cmd_resize_cq(struct ibv_cq *cq, int depth, const struct driver_data *driver)
{
	struct ib_uverbs_resize_cq request = { .cq_handle = cq->handle, .cqe = depth };
	struct ib_uverbs_resize_cq_resp reply = { 0 };
	int error = verbsim_cmd(cq->context, COMMAND(RESIZE_CQ, request, reply), driver);

	if (!error)
		cq->cqe = (int)reply.cqe;
	return error;
}

int core_arm_cq(struct ibv_cq *cq, int solicited_only)
{
	struct ib_uverbs_req_notify_cq request = { cq->handle, solicited_only != 0 };

	return verb_status(
		verbsim_cmd(cq->context, COMMAND_WITHOUT_REPLY(REQ_NOTIFY_CQ, request), NULL));
}

int verbsim_cmd_destroy_cq(struct ibv_cq *cq)
{
	struct ib_uverbs_destroy_cq request = { .cq_handle = cq->handle };
	struct ib_uverbs_destroy_cq_resp reply = { 0 };
	int error = verbsim_cmd(cq->context, COMMAND(DESTROY_CQ, request, reply), NULL);

	if (error)
		return error;
	await_acknowledgements(&cq->mutex, &cq->cond, &cq->comp_events_completed,
			       reply.comp_events_reported);
	await_acknowledgements(&cq->mutex, &cq->cond, &cq->async_events_completed,
			       reply.async_events_reported);
	count_channel_users(cq->channel, -1);
	return 0;
}
