/* Protection domains and address handles. */
#include <inttypes.h>
#include <unistd.h>

#include "kernel/audit.h"
#include "kernel/memory/user_memory.h"
#include "kernel/uverbs/commands.h"

static void clean_up_pd(struct object *object)
{
	if (object->pd)
		object->driver->free_pd(object->pd);
}

static void clean_up_ah(struct object *object)
{
	if (object->ah)
		object->driver->destroy_ah(object->ah);
}

const struct object_type pd_type = { "PD", sizeof(struct object), clean_up_pd };
const struct object_type ah_type = { "AH", sizeof(struct object), clean_up_ah };

int command_alloc_pd(struct command *command)
{
	struct ib_uverbs_alloc_pd_resp *reply = command->reply;
	struct object *pd = object_new(command->context, &pd_type);

	if (!pd)
		return -ENOMEM;
	reply->pd_handle = pd->handle;
	return object_finish_creation(pd,
				      DRIVER_CALL(pd->driver, alloc_pd, &command->context->device,
						  &command->udata, &pd->pd));
}

int command_dealloc_pd(struct command *command)
{
	const struct ib_uverbs_dealloc_pd *request = command->request;

	return object_destroy(command->context, &pd_type, request->pd_handle);
}

static int check_address(const struct context *context, const struct ib_uverbs_ah_attr *attr)
{
	if (attr->is_global && attr->grh.sgid_index >= context->identity.gid_table_length)
		return refuse(EINVAL, "create_ah: sgid_index is %u, but %s has %u GIDs",
			      attr->grh.sgid_index, context->config->name,
			      context->identity.gid_table_length);
	return context_check_port(context, attr->port_num);
}

int command_create_ah(struct command *command)
{
	const struct ib_uverbs_create_ah *request = command->request;
	struct ib_uverbs_create_ah_resp *reply = command->reply;
	struct ib_uverbs_ah_attr attr = request->attr;
	struct object *ah;
	struct nic_pd *pd;
	int err = check_address(command->context, &attr);

	if (!err)
		err = object_new_in_pd(command->context, &ah_type, request->pd_handle, &ah, &pd);
	if (err)
		return err;
	if (!attr.is_global)
		attr.grh = (struct ib_uverbs_global_route){ 0 };
	reply->ah_handle = ah->handle;
	return object_finish_creation(
		ah, DRIVER_CALL(ah->driver, create_ah, pd, &attr, &command->udata, &ah->ah));
}

int command_destroy_ah(struct command *command)
{
	const struct ib_uverbs_destroy_ah *request = command->request;

	return object_destroy(command->context, &ah_type, request->ah_handle);
}
