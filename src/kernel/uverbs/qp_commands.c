/* Queue pairs. Which transitions are allowed is for each driver to check. */
#include <string.h>

#include "check/queues.h"
#include "kernel/adapter.h"
#include "kernel/audit.h"
#include "kernel/faults/calls.h"
#include "kernel/uverbs/commands.h"
#include "kernel/uverbs/fork.h"
#include "kernel/uverbs/queue.h"
#include "util/verb_names.h"

enum {
	CREATE_FLAGS_KNOWN = 0xf1e,
	LEGACY_ATTRIBUTES = (IBV_QP_DEST_QPN << 1) - 1,
	EXTENDED_ATTRIBUTES = LEGACY_ATTRIBUTES | IBV_QP_RATE_LIMIT,
};

static struct sampler *sampler_of(const struct object *qp)
{
	return adapter_sampler(qp->context->device.nic);
}

static uint32_t process_stats_entry_of(const struct object *qp)
{
	return container_of(qp, struct queue, object)->process_stats_entry;
}

static void clean_up_qp(struct object *object)
{
	struct check_qp *check;

	queue_close_events(object);
	if (!object->qp)
		return;
	check = object->qp->check;
	call_faults_forget_qp(object);
	sampler_remove(sampler_of(object), process_stats_entry_of(object));
	object->driver->destroy_qp(object->qp);
	if (check)
		check_qp_free(check);
}

const struct object_type qp_type = { "QP", sizeof(struct queue), clean_up_qp };

static int check_type(uint8_t type)
{
	switch (type) {
	case IBV_QPT_RC:
	case IBV_QPT_UC:
	case IBV_QPT_UD:
	case IBV_QPT_DRIVER:
		return 0;
	case IBV_QPT_RAW_PACKET:
	case IBV_QPT_XRC_SEND:
	case IBV_QPT_XRC_RECV:
		return refuse(EOPNOTSUPP, "create_qp: the adapter has no %s QPs",
			      qp_type_name(type));
	default:
		return refuse(EINVAL, "create_qp: type %u is unknown", type);
	}
}

static int check_creation(const struct ib_uverbs_ex_create_qp *request)
{
	int err = check_type(request->qp_type);

	if (err)
		return err;
	if (request->comp_mask)
		return refuse(EINVAL, "create_qp: there is no such indirection table");
	if (request->create_flags & ~CREATE_FLAGS_KNOWN)
		return refuse(EINVAL, "create_qp: flags %#x are unknown",
			      request->create_flags & ~CREATE_FLAGS_KNOWN);
	return 0;
}

static struct nic_qp_attr describe(const struct ib_uverbs_ex_create_qp *request)
{
	return (struct nic_qp_attr){
		.type = request->qp_type,
		.cap = {
			.max_send_wr = request->max_send_wr,
			.max_recv_wr = request->max_recv_wr,
			.max_send_sge = request->max_send_sge,
			.max_recv_sge = request->max_recv_sge,
			.max_inline_data = request->max_inline_data,
		},
		.create_flags = request->create_flags,
		.signal_all = request->sq_sig_all,
	};
}

static void report(const struct object *object, struct ib_uverbs_create_qp_resp *reply)
{
	const struct nic_qp *qp = object->qp;

	reply->qp_handle = object->handle;
	reply->qpn = qp->qpn;
	reply->max_send_wr = qp->cap.max_send_wr;
	reply->max_recv_wr = qp->cap.max_recv_wr;
	reply->max_send_sge = qp->cap.max_send_sge;
	reply->max_recv_sge = qp->cap.max_recv_sge;
	reply->max_inline_data = qp->cap.max_inline_data;
}

static int create_qp(struct command *command, const struct ib_uverbs_ex_create_qp *request,
		     struct ib_uverbs_create_qp_resp *reply)
{
	struct context *context = command->context;
	struct object *pd = object_find(context, &pd_type, request->pd_handle);
	struct object *send_cq = object_find(context, &cq_type, request->send_cq_handle);
	struct object *recv_cq = object_find(context, &cq_type, request->recv_cq_handle);
	struct object *srq =
		request->is_srq ? object_find(context, &srq_type, request->srq_handle) : NULL;
	struct nic_qp_attr attr = describe(request);
	int err = check_creation(request);
	struct queue *qp;

	if (err)
		return err;
	if (!pd || !send_cq || !recv_cq || (request->is_srq && !srq))
		return -EINVAL;
	err = context->is_inherited ? context_take_over(context) : 0;
	if (err)
		return err;
	qp = queue_new(context, &qp_type, request->user_handle, NULL);
	if (!qp)
		return -ENOMEM;
	object_use(&qp->object, pd);
	object_use(&qp->object, send_cq);
	object_use(&qp->object, recv_cq);
	if (srq) {
		object_use(&qp->object, srq);
		attr.srq = srq->srq;
	}
	attr.send_cq = send_cq->cq;
	attr.recv_cq = recv_cq->cq;
	attr.listener = &qp->listener;
	err = object_finish_creation(&qp->object,
				     DRIVER_CALL(context->driver, create_qp, pd->pd, &attr,
						 &command->udata, &qp->object.qp));
	if (err)
		return err;
	qp->object.qp->type = attr.type;
	qp->object.qp->send_cq = attr.send_cq;
	qp->object.qp->recv_cq = attr.recv_cq;
	qp->object.qp->srq = attr.srq;
	qp->settings.type = (uint8_t)attr.type;
	call_faults_add_qp(&qp->object);
	count_event(context->device.nic->counters, COUNTER_QPS_MADE);
	qp->process_stats_entry = sampler_add(sampler_of(&qp->object), qp->object.qp, attr.type);
	audit_qp(&qp->object, &attr);
	report(&qp->object, reply);
	return 0;
}

int command_create_qp(struct command *command)
{
	const struct ib_uverbs_create_qp *legacy = command->request;
	struct ib_uverbs_ex_create_qp request = { 0 };

	/* Past the reply's address, the legacy request is the start of the extended one. */
	static_assert(sizeof(*legacy) - offsetof(struct ib_uverbs_create_qp, user_handle) ==
			      offsetof(struct ib_uverbs_ex_create_qp, comp_mask),
		      "uverbs ABI");
	memcpy(&request, (const char *)legacy + sizeof(legacy->response),
	       sizeof(*legacy) - sizeof(legacy->response));
	return create_qp(command, &request, command->reply);
}

int command_create_qp_ex(struct command *command)
{
	const struct ib_uverbs_ex_create_qp *request = command->request;
	struct ib_uverbs_ex_create_qp_resp *reply = command->reply;

	if (request->reserved)
		return refuse(EINVAL, "create_qp: the reserved field must be 0");
	reply->response_length = command->reply_size;
	return create_qp(command, request, &reply->base);
}

int command_query_qp(struct command *command)
{
	const struct ib_uverbs_query_qp *request = command->request;
	const struct object *qp = object_find(command->context, &qp_type, request->qp_handle);

	if (!qp)
		return -EINVAL;
	return DRIVER_CALL(qp->driver, query_qp, qp->qp, request->attr_mask, command->reply);
}

static int check_modification(const struct context *context, const struct ib_uverbs_modify_qp *attr)
{
	const struct {
		uint32_t attribute;
		uint8_t number;
	} ports[] = {
		{ IBV_QP_PORT, attr->port_num },
		{ IBV_QP_AV, attr->dest.port_num },
		{ IBV_QP_ALT_PATH, attr->alt_port_num },
		{ IBV_QP_ALT_PATH, attr->alt_dest.port_num },
	};

	for (size_t i = 0; i < ARRAY_SIZE(ports); i++)
		if ((attr->attr_mask & ports[i].attribute) &&
		    context_check_port(context, ports[i].number))
			return -EINVAL;
	if ((attr->attr_mask & IBV_QP_STATE) && attr->qp_state > IBV_QPS_ERR)
		return refuse(EINVAL, "modify_qp: state %u is unknown", attr->qp_state);
	if ((attr->attr_mask & IBV_QP_CUR_STATE) && attr->cur_qp_state > IBV_QPS_ERR)
		return refuse(EINVAL, "modify_qp: current state %u is unknown", attr->cur_qp_state);
	return 0;
}

static void note_change(const struct object *qp, const struct ib_uverbs_modify_qp *attr)
{
	struct qp_settings *settings = &queue_of(qp)->settings;
	struct nic_qp_sample sample = { 0 };

	if (qp->driver->sample_qp)
		qp->driver->sample_qp(qp->qp, &sample);
	qp_settings_change(settings, attr, sample.peer);
	sampler_note_change(sampler_of(qp), process_stats_entry_of(qp), attr);
	if (qp->qp->check)
		check_qp_modified(qp->qp->check, settings, attr->attr_mask & IBV_QP_STATE);
}

static int modify_qp(struct command *command, const struct ib_uverbs_modify_qp *attr,
		     uint32_t known_attributes)
{
	const struct object *qp = object_find(command->context, &qp_type, attr->qp_handle);
	int err;

	if (attr->attr_mask & ~known_attributes)
		return refuse(EOPNOTSUPP, "modify_qp: attributes %#x are unknown",
			      attr->attr_mask & ~known_attributes);
	if (!qp)
		return -EINVAL;
	err = check_modification(command->context, attr);
	if (!err)
		err = DRIVER_CALL(qp->driver, modify_qp, qp->qp, attr, &command->udata);
	/* The QP may have another route now, so a shard has to claim it again. */
	qp->qp->shard_id = 0;
	if (!err)
		note_change(qp, attr);
	return err;
}

int command_modify_qp(struct command *command)
{
	return modify_qp(command, command->request, LEGACY_ATTRIBUTES);
}

int command_modify_qp_ex(struct command *command)
{
	const struct ib_uverbs_ex_modify_qp *request = command->request;
	struct ib_uverbs_ex_modify_qp_resp *reply = command->reply;

	reply->response_length = command->reply_size;
	return modify_qp(command, &request->base, EXTENDED_ATTRIBUTES);
}

int command_destroy_qp(struct command *command)
{
	const struct ib_uverbs_destroy_qp *request = command->request;
	struct ib_uverbs_destroy_qp_resp *reply = command->reply;
	struct events_reported reported = { 0 };
	int err = queue_destroy(command->context, &qp_type, request->qp_handle, &reported);

	reply->events_reported = reported.async_events;
	return err;
}
