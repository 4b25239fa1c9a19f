/* Completion counters, which have methods but no write() commands. */
#include <inttypes.h>

#include "kernel/uverbs/commands.h"
#include "kernel/uverbs/methods.h"
#include "kernel/uverbs/queue.h"

static void clean_up(struct object *object)
{
	if (object->comp_cntr)
		object->driver->destroy_comp_cntr(object->comp_cntr);
}

const struct object_type comp_cntr_type = { "completion counter", sizeof(struct object), clean_up };

/*
 * Runs a method whose attributes are `count` required numbers, with the ids from 0. They become its
 * request. `name` is the one that `--fault fail=` knows it by.
 */
static int execute(struct method_call *call, const char *name, int (*run)(struct command *command),
		   size_t count)
{
	const struct command_spec spec = { .name = name,
					   .run = run,
					   .request_size = count * sizeof(uint64_t) };
	uint64_t values[ATTR_COMP_CNTR_MODIFY_COUNT];
	int err = 0;

	for (uint16_t id = 0; !err && id < count; id++)
		err = method_value(call, id, &values[id]);
	return err ? err : method_execute(call, &spec, values, NULL);
}

static uint64_t value_of(const struct command *command, uint16_t id)
{
	return ((const uint64_t *)command->request)[id];
}

static uint32_t handle_of(const struct command *command, uint16_t id)
{
	return (uint32_t)MIN_OF(value_of(command, id), UINT32_MAX);
}

static struct object *find_comp_cntr(const struct command *command, uint16_t id)
{
	return object_find(command->context, &comp_cntr_type, handle_of(command, id));
}

static int query_caps(struct command *command)
{
	return DRIVER_CALL(command->context->driver, query_comp_cntr_caps,
			   command->context->device.nic, command->reply);
}

int method_query_comp_cntr_caps(struct method_call *call)
{
	static const struct command_spec spec = { .name = "QUERY_COMP_CNTR_CAPS",
						  .run = query_caps,
						  .reply_size = sizeof(struct nic_comp_cntr_caps) };
	struct nic_comp_cntr_caps caps;
	const struct iovec outputs[] = {
		[ATTR_COMP_CNTR_CAPS_MAX_COUNTERS] = { &caps.max_counters,
						       sizeof(caps.max_counters) },
		[ATTR_COMP_CNTR_CAPS_MAX_VALUE] = { &caps.max_value, sizeof(caps.max_value) },
		[ATTR_COMP_CNTR_CAPS_OP_MASK] = { &caps.op_mask, sizeof(caps.op_mask) },
	};
	int err = 0;

	for (uint16_t id = 0; !err && id < ARRAY_SIZE(outputs); id++)
		err = method_check_output(call, id, outputs[id].iov_len);
	if (!err)
		err = method_execute(call, &spec, NULL, &caps);
	for (uint16_t id = 0; !err && id < ARRAY_SIZE(outputs); id++)
		err = method_put_optional(call, id, outputs[id].iov_base, outputs[id].iov_len);
	return err;
}

static int create(struct command *command)
{
	const struct buffer_desc *descs = command->request;
	struct context *context = command->context;
	struct nic_buffer *counts[NIC_COUNTS];
	struct object *cntr;
	int err = 0;

	if (!context->driver->create_comp_cntr)
		return refuse(EOPNOTSUPP, "%s has no completion counters", context->config->name);
	cntr = object_new(context, &comp_cntr_type);
	if (!cntr)
		return -ENOMEM;
	for (size_t i = 0; !err && i < NIC_COUNTS; i++)
		err = buffer_hold(cntr, &descs[i], &counts[i]);
	if (!err)
		err = context->driver->create_comp_cntr(&context->device, counts, &cntr->comp_cntr);
	*(uint32_t *)command->reply = cntr->handle;
	return object_finish_creation(cntr, err);
}

int method_create_comp_cntr(struct method_call *call)
{
	struct buffer_desc descs[NIC_COUNTS];
	uint32_t handle;
	static const struct command_spec spec = { .name = "CREATE_COMP_CNTR",
						  .run = create,
						  .request_size = sizeof(descs),
						  .reply_size = sizeof(handle) };
	int err = method_value(call, ATTR_COMP_CNTR_HANDLE, &(uint64_t){ 0 });

	for (uint16_t i = 0; !err && i < NIC_COUNTS; i++)
		err = method_buffer(call, ATTR_COMP_CNTR_FIRST_BUFFER + i, &descs[i]);
	if (!err)
		err = method_execute(call, &spec, descs, &handle);
	return err ? err : method_put_new(call, ATTR_COMP_CNTR_HANDLE, handle);
}

static int destroy(struct command *command)
{
	return object_destroy(command->context, &comp_cntr_type,
			      handle_of(command, ATTR_COMP_CNTR_HANDLE));
}

int method_destroy_comp_cntr(struct method_call *call)
{
	return execute(call, "DESTROY_COMP_CNTR", destroy, 1);
}

static int modify(struct command *command)
{
	const struct object *cntr = find_comp_cntr(command, ATTR_COMP_CNTR_HANDLE);
	uint64_t entry = value_of(command, ATTR_COMP_CNTR_ENTRY);
	uint64_t adds = value_of(command, ATTR_COMP_CNTR_ADDS);
	const struct nic_count_change change = { (enum nic_count)entry, adds,
						 value_of(command, ATTR_COMP_CNTR_VALUE) };

	if (!cntr)
		return -ENOENT;
	if (entry >= NIC_COUNTS || adds > 1)
		return refuse(EINVAL,
			      "a completion counter has no entry %" PRIu64
			      " with operation %" PRIu64,
			      entry, adds);
	return cntr->driver->modify_comp_cntr(cntr->comp_cntr, &change);
}

int method_modify_comp_cntr(struct method_call *call)
{
	const struct ib_uverbs_attr *adds = method_attr(call, ATTR_COMP_CNTR_ADDS);

	return execute(call, adds && adds->data ? "INC_COMP_CNTR" : "SET_COMP_CNTR", modify,
		       ATTR_COMP_CNTR_MODIFY_COUNT);
}

int method_read_comp_cntr(struct method_call *call)
{
	(void)call;
	return refuse(
		EOPNOTSUPP,
		"no driver reads a completion counter: its counts are in the program's memory");
}

static int attach(struct command *command)
{
	struct object *qp =
		object_find(command->context, &qp_type, handle_of(command, ATTR_ATTACH_QP));
	struct object *cntr = find_comp_cntr(command, ATTR_ATTACH_COMP_CNTR);
	uint32_t op_mask = (uint32_t)value_of(command, ATTR_ATTACH_OP_MASK);
	uint32_t *counted;
	int err;

	if (!qp || !cntr)
		return -ENOENT;
	counted = &container_of(qp, struct queue, object)->counted_ops;
	if (!op_mask || (op_mask & ~NIC_ALL_COUNTED_OPS))
		return refuse(
			EINVAL,
			"qp_attach_comp_cntr: op_mask %#x names no operation, or an unknown one",
			op_mask);
	if (op_mask & *counted)
		return refuse(EBUSY,
			      "QP %u already has a completion counter for the operations %#x",
			      qp->qp->qpn, op_mask & *counted);
	err = qp->driver->attach_comp_cntr(qp->qp, cntr->comp_cntr, op_mask);
	if (err)
		return err;
	*counted |= op_mask;
	object_use_later(qp, cntr);
	return 0;
}

int method_attach_comp_cntr(struct method_call *call)
{
	return execute(call, "QP_ATTACH_COMP_CNTR", attach, ATTR_ATTACH_COUNT);
}
