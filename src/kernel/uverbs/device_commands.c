/* Commands about the adapter as a whole. */
#include <endian.h>

#include "kernel/faults/injector.h"
#include "kernel/faults/verbs.h"
#include "kernel/fs/device_node.h"
#include "kernel/uverbs/commands.h"

int command_get_context(struct command *command)
{
	struct ib_uverbs_get_context_resp *reply = command->reply;
	int async_fd = context_start(command->context, &command->udata);

	if (async_fd < 0)
		return async_fd;
	reply->async_fd = async_fd;
	reply->num_comp_vectors = command->context->driver->comp_vectors;
	return 0;
}

static void report_raised_limits(const struct nic_config *config,
				 struct ib_uverbs_query_device_resp *attr)
{
	uint32_t *const counts[NIC_RESOURCE_COUNT] = {
		[NIC_PDS] = &attr->max_pd, [NIC_MRS] = &attr->max_mr, [NIC_MWS] = &attr->max_mw,
		[NIC_AHS] = &attr->max_ah, [NIC_CQS] = &attr->max_cq, [NIC_SRQS] = &attr->max_srq,
		[NIC_QPS] = &attr->max_qp
	};

	for (size_t i = 0; i < NIC_RESOURCE_COUNT; i++)
		if (counts[i] && config->raised_limits[i])
			*counts[i] = (uint32_t)config->raised_limits[i];
	attr->max_mr_size = MAX_OF(attr->max_mr_size, config->raised_limits[NIC_MR_BYTES]);
}

static int query_device(const struct context *context, struct ib_uverbs_query_device_resp *attr,
			struct udata *udata)
{
	int err = DRIVER_CALL(context->driver, query_device, context->device.nic, attr, udata);

	attr->node_guid = htobe64(context->identity.node_guid);
	attr->phys_port_cnt = ONLY_PORT;
	report_raised_limits(context->config, attr);
	verb_faults_lower_limits(context->device.nic->faults, attr);
	return err;
}

int command_query_device(struct command *command)
{
	return query_device(command->context, command->reply, &(struct udata){ 0 });
}

int command_query_device_ex(struct command *command)
{
	const struct ib_uverbs_ex_query_device *request = command->request;
	struct ib_uverbs_ex_query_device_resp *reply = command->reply;
	int err;

	if (request->comp_mask || request->reserved)
		return refuse(EINVAL, "query_device: comp_mask and the reserved field must be 0");
	err = query_device(command->context, &reply->base, &command->udata);
	reply->device_cap_flags_ex = reply->base.device_cap_flags;
	if (command->context->driver->query_device_ex)
		command->context->driver->query_device_ex(command->context->device.nic, reply);
	reply->response_length = command->reply_size;
	return err;
}

int command_query_port(struct command *command)
{
	const struct ib_uverbs_query_port *request = command->request;
	struct ib_uverbs_query_port_resp *reply = command->reply;
	const struct context *context = command->context;
	struct port_condition condition =
		injector_port_condition(context->config, context->device.nic->faults);
	int err = context_check_port(context, request->port_num);

	if (!err)
		err = DRIVER_CALL(context->driver, query_port, context->device.nic, reply);
	reply->state = condition.state;
	reply->phys_state = condition.physical_state;
	reply->link_layer = context->identity.link_layer;
	return err;
}
