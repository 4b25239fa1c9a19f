/* Protection domains, and the memory regions and address handles in them. */
#include <inttypes.h>
#include <unistd.h>

#include "kernel/audit.h"
#include "kernel/memory/user_memory.h"
#include "kernel/uverbs/commands.h"

enum {
	ACCESS_FLUSH = 0x300, /* newer than most distributions' headers */
	ACCESS_KNOWN = 0xff | ACCESS_FLUSH | IBV_ACCESS_OPTIONAL_RANGE,
	ACCESS_NO_ADAPTER_HAS = IBV_ACCESS_ON_DEMAND | ACCESS_FLUSH,
	ACCESS_REMOTE_CHANGE = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC,
};

static void clean_up_pd(struct object *object)
{
	if (object->pd)
		object->driver->free_pd(object->pd);
}

static void clean_up_mr(struct object *object)
{
	if (!object->mr)
		return;
	audit_dereg(object);
	object->driver->dereg_mr(object->mr);
}

static void clean_up_ah(struct object *object)
{
	if (object->ah)
		object->driver->destroy_ah(object->ah);
}

const struct object_type pd_type = { "PD", sizeof(struct object), clean_up_pd };
const struct object_type mr_type = { "MR", sizeof(struct object), clean_up_mr };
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

static int new_in_pd(struct context *context, const struct object_type *type, uint32_t pd_handle,
		     struct object **object, struct nic_pd **driver_pd)
{
	struct object *pd = object_find(context, &pd_type, pd_handle);

	if (!pd)
		return -EINVAL;
	*object = object_new(context, type);
	if (!*object)
		return -ENOMEM;
	object_use(*object, pd);
	*driver_pd = pd->pd;
	return 0;
}

static int check_mr(const struct nic_mr_attr *attr)
{
	uint32_t access = attr->access;

	if ((attr->start ^ attr->iova) & (uint64_t)(sysconf(_SC_PAGESIZE) - 1))
		return refuse(EINVAL,
			      "reg_mr: address %#" PRIx64 " and iova %#" PRIx64
			      " must have the same offset in a page",
			      attr->start, attr->iova);
	if ((access & ACCESS_REMOTE_CHANGE) && !(access & IBV_ACCESS_LOCAL_WRITE))
		return refuse(EINVAL,
			      "reg_mr: access %#x lets peers write, so it needs LOCAL_WRITE",
			      access);
	if (access & ~ACCESS_KNOWN)
		return refuse(EINVAL, "reg_mr: access %#x is unknown", access & ~ACCESS_KNOWN);
	if (access & ACCESS_NO_ADAPTER_HAS)
		return refuse(EOPNOTSUPP, "reg_mr: the adapter has no on-demand paging or flush");
	return 0;
}

void command_pin_mr(struct command *command)
{
	const struct ib_uverbs_reg_mr *request = command->request;

	command->pin_error =
		user_pin(request->start, request->length, nic_access_writes(request->access_flags));
	if (command->pin_error)
		log_refusal(-command->pin_error,
			    "reg_mr: the %llu bytes at %#llx are none, unmapped, or not %s",
			    request->length, request->start,
			    nic_access_writes(request->access_flags) ? "writable" : "readable");
}

int command_reg_mr(struct command *command)
{
	const struct ib_uverbs_reg_mr *request = command->request;
	struct ib_uverbs_reg_mr_resp *reply = command->reply;
	const struct nic_mr_attr attr = {
		.start = request->start,
		.length = request->length,
		.iova = request->hca_va,
		.access = request->access_flags,
	};
	struct object *mr;
	struct nic_pd *pd;
	int err = check_mr(&attr);

	if (!err)
		err = new_in_pd(command->context, &mr_type, request->pd_handle, &mr, &pd);
	if (!err)
		err = object_finish_creation(mr, DRIVER_CALL(mr->driver, reg_mr, pd, &attr,
							     command->pin_error, &command->udata,
							     &mr->mr));
	if (err)
		return err;
	audit_mr(mr);
	reply->mr_handle = mr->handle;
	reply->lkey = mr->mr->lkey;
	reply->rkey = mr->mr->rkey;
	return 0;
}

int command_dereg_mr(struct command *command)
{
	const struct ib_uverbs_dereg_mr *request = command->request;

	return object_destroy(command->context, &mr_type, request->mr_handle);
}

static int check_address(const struct context *context, const struct ib_uverbs_ah_attr *attr)
{
	if (attr->is_global && attr->grh.sgid_index >= context->identity.gid_count)
		return refuse(EINVAL, "create_ah: sgid_index is %u, but %s has %u GIDs",
			      attr->grh.sgid_index, context->config->name,
			      context->identity.gid_count);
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
		err = new_in_pd(command->context, &ah_type, request->pd_handle, &ah, &pd);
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
