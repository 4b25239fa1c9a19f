/* Device memory, and the MRs that lie in it. */
#include <inttypes.h>

#include "kernel/audit.h"
#include "kernel/uverbs/commands.h"
#include "kernel/uverbs/methods.h"
#include "util/verb_names.h"

/* The values of a method's attributes, by their ids. */
enum {
	ALLOC_DM_INPUTS = UVERBS_ATTR_ALLOC_DM_ALIGNMENT + 1,
	REG_DM_MR_INPUTS = UVERBS_ATTR_REG_DM_MR_DM_HANDLE + 1,
};

static void clean_up_dm(struct object *object)
{
	if (object->dm)
		object->driver->free_dm(object->dm);
}

const struct object_type dm_type = { "DM", sizeof(struct object), clean_up_dm };

static int read_values(struct method_call *call, uint64_t *values, uint16_t count)
{
	int err = 0;

	for (uint16_t id = 0; !err && id < count; id++)
		err = method_value(call, id, &values[id]);
	return err;
}

static uint32_t as_handle(uint64_t value)
{
	return (uint32_t)MIN_OF(value, UINT32_MAX);
}

/* The alignment has no effect, since the memory is reached only by offsets. */
static int alloc_dm(struct command *command)
{
	const uint64_t *values = command->request;
	struct object *dm = object_new(command->context, &dm_type);

	if (!dm)
		return -ENOMEM;
	*(uint32_t *)command->reply = dm->handle;
	return object_finish_creation(dm,
				      DRIVER_CALL(dm->driver, alloc_dm, &command->context->device,
						  values[UVERBS_ATTR_ALLOC_DM_LENGTH], &dm->dm));
}

int method_alloc_dm(struct method_call *call)
{
	uint64_t values[ALLOC_DM_INPUTS];
	uint32_t handle;
	static const struct command_spec spec = { .name = "ALLOC_DM",
						  .run = alloc_dm,
						  .request_size = sizeof(values),
						  .reply_size = sizeof(handle) };
	int err = read_values(call, values, ALLOC_DM_INPUTS);

	if (!err)
		err = method_execute(call, &spec, values, &handle);
	return err ? err : method_put_new(call, UVERBS_ATTR_ALLOC_DM_HANDLE, handle);
}

static int free_dm(struct command *command)
{
	return object_destroy(command->context, &dm_type,
			      as_handle(*(const uint64_t *)command->request));
}

int method_free_dm(struct method_call *call)
{
	uint64_t handle;
	static const struct command_spec spec = { .name = "FREE_DM",
						  .run = free_dm,
						  .request_size = sizeof(handle) };
	int err = method_value(call, UVERBS_ATTR_FREE_DM_HANDLE, &handle);

	return err ? err : method_execute(call, &spec, &handle, NULL);
}

static int place_mr(const struct object *dm, const uint64_t *values, struct nic_mr_attr *attr)
{
	uint64_t offset = values[UVERBS_ATTR_REG_DM_MR_OFFSET];
	uint64_t start = (uintptr_t)dm->dm->bytes + offset;
	int err;

	*attr = (struct nic_mr_attr){ start, values[UVERBS_ATTR_REG_DM_MR_LENGTH], start,
				      (uint32_t)values[UVERBS_ATTR_REG_DM_MR_ACCESS_FLAGS] };
	if (!(attr->access & IBV_ACCESS_ZERO_BASED))
		return refuse(EINVAL, "reg_dm_mr: access %s lacks ZERO_BASED",
			      access_names(attr->access).text);
	err = command_check_mr(dm->context, attr);
	if (!err && (offset > dm->dm->length || attr->length > dm->dm->length - offset))
		return refuse(EINVAL,
			      "device memory of %" PRIu64 " bytes has no %" PRIu64
			      " bytes at offset %" PRIu64,
			      dm->dm->length, attr->length, offset);
	return err;
}

static int reg_dm_mr(struct command *command)
{
	const uint64_t *values = command->request;
	struct object *dm = object_find(command->context, &dm_type,
					as_handle(values[UVERBS_ATTR_REG_DM_MR_DM_HANDLE]));
	struct nic_mr_attr attr;
	struct object *mr;
	struct nic_pd *pd;
	int err = dm ? place_mr(dm, values, &attr) : -ENOENT;

	if (!err)
		err = object_new_in_pd(command->context, &mr_type,
				       as_handle(values[UVERBS_ATTR_REG_DM_MR_PD_HANDLE]), &mr,
				       &pd);
	if (err)
		return err;
	object_use(mr, dm);
	err = object_finish_creation(mr, mr->driver->reg_dm_mr(pd, &attr, &mr->mr));
	if (err)
		return err;
	audit_mr(mr);
	*(struct ib_uverbs_reg_mr_resp *)command->reply = (struct ib_uverbs_reg_mr_resp){
		.mr_handle = mr->handle, .lkey = mr->mr->lkey, .rkey = mr->mr->rkey
	};
	return 0;
}

int method_reg_dm_mr(struct method_call *call)
{
	uint64_t values[REG_DM_MR_INPUTS];
	struct ib_uverbs_reg_mr_resp reply;
	static const struct command_spec spec = { .name = "device memory REG_MR",
						  .run = reg_dm_mr,
						  .request_size = sizeof(values),
						  .reply_size = sizeof(reply) };
	int err = read_values(call, values, REG_DM_MR_INPUTS);

	if (!err)
		err = method_check_output(call, UVERBS_ATTR_REG_DM_MR_RESP_LKEY,
					  sizeof(reply.lkey));
	if (!err)
		err = method_check_output(call, UVERBS_ATTR_REG_DM_MR_RESP_RKEY,
					  sizeof(reply.rkey));
	if (!err)
		err = method_execute(call, &spec, values, &reply);
	if (err)
		return err;
	method_put_optional(call, UVERBS_ATTR_REG_DM_MR_RESP_LKEY, &reply.lkey, sizeof(reply.lkey));
	method_put_optional(call, UVERBS_ATTR_REG_DM_MR_RESP_RKEY, &reply.rkey, sizeof(reply.rkey));
	return method_put_new(call, UVERBS_ATTR_REG_DM_MR_HANDLE, reply.mr_handle);
}
