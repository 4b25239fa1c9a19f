/* Shared receive queues. */
#include "check/queues.h"
#include "kernel/audit.h"
#include "kernel/uverbs/commands.h"
#include "kernel/uverbs/queue.h"

static void clean_up_srq(struct object *object)
{
	struct check_qp *check = object->srq ? object->srq->check : NULL;

	queue_close_events(object);
	if (object->srq)
		object->driver->destroy_srq(object->srq);
	if (check)
		check_qp_free(check);
}

const struct object_type srq_type = { "SRQ", sizeof(struct queue), clean_up_srq };

int command_create_srq(struct command *command)
{
	const struct ib_uverbs_create_srq *request = command->request;
	struct ib_uverbs_create_srq_resp *reply = command->reply;
	struct ibv_srq_attr attr = { request->max_wr, request->max_sge, request->srq_limit };
	struct context *context = command->context;
	struct object *pd = object_find(context, &pd_type, request->pd_handle);
	struct queue *srq;
	int err;

	if (!context->driver->create_srq)
		return refuse(EOPNOTSUPP, "%s has no SRQs", context->config->name);
	if (!pd)
		return -EINVAL;
	srq = queue_new(context, &srq_type, request->user_handle, NULL);
	if (!srq)
		return -ENOMEM;
	object_use(&srq->object, pd);
	reply->srq_handle = srq->object.handle;
	err = object_finish_creation(
		&srq->object, context->driver->create_srq(pd->pd, &attr, &srq->listener,
							  &command->udata, &srq->object.srq));
	if (err)
		return err;
	context->driver->query_srq(srq->object.srq, &attr);
	reply->max_wr = attr.max_wr;
	reply->max_sge = attr.max_sge;
	audit_srq(&srq->object, &attr);
	return 0;
}

int command_modify_srq(struct command *command)
{
	const struct ib_uverbs_modify_srq *request = command->request;
	const struct object *srq = object_find(command->context, &srq_type, request->srq_handle);
	struct ibv_srq_attr attr = { .max_wr = request->max_wr, .srq_limit = request->srq_limit };
	int err;

	if (!srq)
		return -EINVAL;
	err = DRIVER_CALL(srq->driver, modify_srq, srq->srq, &attr, request->attr_mask,
			  &command->udata);
	if (!err && srq->srq->check && (request->attr_mask & IBV_SRQ_MAX_WR)) {
		srq->driver->query_srq(srq->srq, &attr);
		srq->srq->check->cap.max_recv_wr = attr.max_wr;
	}
	return err;
}

int command_query_srq(struct command *command)
{
	const struct ib_uverbs_query_srq *request = command->request;
	struct ib_uverbs_query_srq_resp *reply = command->reply;
	const struct object *srq = object_find(command->context, &srq_type, request->srq_handle);
	struct ibv_srq_attr attr = { 0 };
	int err = srq ? DRIVER_CALL(srq->driver, query_srq, srq->srq, &attr) : -EINVAL;

	reply->max_wr = attr.max_wr;
	reply->max_sge = attr.max_sge;
	reply->srq_limit = attr.srq_limit;
	return err;
}

int command_destroy_srq(struct command *command)
{
	const struct ib_uverbs_destroy_srq *request = command->request;
	struct ib_uverbs_destroy_srq_resp *reply = command->reply;
	struct events_reported reported = { 0 };
	int err = queue_destroy(command->context, &srq_type, request->srq_handle, &reported);

	reply->events_reported = reported.async_events;
	return err;
}
