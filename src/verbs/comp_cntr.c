/* Completion counters. The device stores their counts in the program's memory. */
#include <rdma/ib_user_ioctl_cmds.h>
#include <stdlib.h>

#include "kernel/later_abi.h"
#include "verbs/core.h"
#include "verbs/doorbell_calls.h"

struct core_comp_cntr {
	struct comp_cntr base;
	const _Atomic uint64_t
		*counts[COMP_CNTR_ENTRIES]; /* NULL if only the device can reach it */
	_Atomic uint64_t own_counts[COMP_CNTR_ENTRIES];
};

static struct core_comp_cntr *to_core_cntr(struct ibv_comp_cntr *cntr)
{
	return (struct core_comp_cntr *)cntr;
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
EXPORTED int _ibv_query_comp_cntr_caps(struct ibv_context *context, struct ibv_comp_cntr_caps *caps,
				       size_t caps_size)
{
	struct comp_cntr_caps reply;
	struct method_attr attrs[] = {
		{ ATTR_COMP_CNTR_CAPS_MAX_COUNTERS, sizeof(reply.max_counters),
		  .output = &reply.max_counters },
		{ ATTR_COMP_CNTR_CAPS_MAX_VALUE, sizeof(reply.max_value),
		  .output = &reply.max_value },
		{ ATTR_COMP_CNTR_CAPS_OP_MASK, sizeof(reply.supported_qp_attach_ops),
		  .output = &reply.supported_qp_attach_ops },
	};
	int error;

	memset(caps, 0, caps_size);
	if (!provider_of(context)->create_comp_cntr)
		return verb_status(lacks(context, "query_comp_cntr_caps"));
	if (caps_size < sizeof(reply))
		return verb_status(refuse(EINVAL, "ibv_comp_cntr_caps has %zu bytes, not %zu",
					  sizeof(reply), caps_size));
	error = verbsim_cmd_method(context, UVERBS_OBJECT_DEVICE, METHOD_QUERY_COMP_CNTR_CAPS,
				   attrs, ARRAY_SIZE(attrs));
	if (!error)
		memcpy(caps, &reply, sizeof(reply));
	return verb_status(error);
}

EXPORTED struct ibv_comp_cntr *ibv_create_comp_cntr(struct ibv_context *context,
						    struct ibv_comp_cntr_init_attr *cc_attr)
{
	struct ibv_comp_cntr *cntr = NULL;
	int error = CALL_OPTIONAL(context, create_comp_cntr, context, cc_attr, &cntr);

	return verb_object(error, cntr);
}

int verbsim_cmd_create_comp_cntr(struct ibv_context *context,
				 const struct count_place places[COMP_CNTR_ENTRIES],
				 struct ibv_comp_cntr **result)
{
	struct core_comp_cntr *cntr = calloc(1, sizeof(*cntr));
	struct method_attr attrs[1 + COMP_CNTR_ENTRIES] = { { .id = ATTR_COMP_CNTR_HANDLE } };
	struct buffer_desc descs[COMP_CNTR_ENTRIES];
	int error;

	if (!cntr)
		return -ENOMEM;
	for (unsigned i = 0; i < COMP_CNTR_ENTRIES; i++) {
		cntr->counts[i] = places[i].is_given ? places[i].pointer : &cntr->own_counts[i];
		descs[i] = (struct buffer_desc){
			.type = places[i].is_dma_buf ? BUFFER_DMA_BUF : BUFFER_ADDRESS,
			.fd = places[i].fd,
			.start = places[i].is_dma_buf ? places[i].offset
						      : (uintptr_t)cntr->counts[i],
			.length = sizeof(uint64_t),
		};
		attrs[1 + i] = (struct method_attr){ .id = ATTR_COMP_CNTR_FIRST_BUFFER + i,
						     .size = sizeof(descs[i]),
						     .value = (uintptr_t)&descs[i] };
	}
	error = verbsim_cmd_method(context, OBJECT_COMP_CNTR, METHOD_COMP_CNTR_CREATE, attrs,
				   ARRAY_SIZE(attrs));
	if (error) {
		free(cntr);
		return error;
	}
	cntr->base = (struct comp_cntr){ context, (uint32_t)attrs[0].value };
	*result = (struct ibv_comp_cntr *)cntr;
	return 0;
}

EXPORTED int ibv_destroy_comp_cntr(struct ibv_comp_cntr *comp_cntr)
{
	struct core_comp_cntr *cntr = to_core_cntr(comp_cntr);
	struct method_attr handle = { .id = ATTR_COMP_CNTR_HANDLE, .value = cntr->base.handle };
	int error = verbsim_cmd_method(cntr->base.context, OBJECT_COMP_CNTR,
				       METHOD_COMP_CNTR_DESTROY, &handle, 1);

	if (!error)
		free(cntr);
	return verb_status(error);
}

static int modify(struct ibv_comp_cntr *comp_cntr, enum comp_cntr_entry entry, bool adds,
		  uint64_t value)
{
	const struct comp_cntr *cntr = &to_core_cntr(comp_cntr)->base;
	struct method_attr attrs[] = {
		{ .id = ATTR_COMP_CNTR_HANDLE, .value = cntr->handle },
		{ .id = ATTR_COMP_CNTR_ENTRY, .size = sizeof(uint64_t), .value = entry },
		{ .id = ATTR_COMP_CNTR_ADDS, .size = sizeof(uint64_t), .value = adds },
		{ .id = ATTR_COMP_CNTR_VALUE, .size = sizeof(uint64_t), .value = value },
	};

	return verb_status(verbsim_cmd_method(cntr->context, OBJECT_COMP_CNTR,
					      METHOD_COMP_CNTR_MODIFY, attrs, ARRAY_SIZE(attrs)));
}

EXPORTED int ibv_set_comp_cntr(struct ibv_comp_cntr *comp_cntr, uint64_t value)
{
	return modify(comp_cntr, COMP_CNTR_COMPLETIONS, false, value);
}

EXPORTED int ibv_set_err_comp_cntr(struct ibv_comp_cntr *comp_cntr, uint64_t value)
{
	return modify(comp_cntr, COMP_CNTR_ERRORS, false, value);
}

EXPORTED int ibv_inc_comp_cntr(struct ibv_comp_cntr *comp_cntr, uint64_t amount)
{
	return modify(comp_cntr, COMP_CNTR_COMPLETIONS, true, amount);
}

EXPORTED int ibv_inc_err_comp_cntr(struct ibv_comp_cntr *comp_cntr, uint64_t amount)
{
	return modify(comp_cntr, COMP_CNTR_ERRORS, true, amount);
}

/* A program that reads a count is usually waiting for it, so this runs the device as a poll does.
 */
static int read_count(struct ibv_comp_cntr *comp_cntr, enum comp_cntr_entry entry, uint64_t *value)
{
	const _Atomic uint64_t *count = to_core_cntr(comp_cntr)->counts[entry];

	if (!count)
		return verb_status(refuse(
			EOPNOTSUPP,
			"this count is in a dma-buf, and was given no pointer to be read by"));
	verbsim_drive(VERBSIM_NO_CQ);
	/* The acquire pairs with the device's store, which follows the data that it counts. */
	*value = atomic_load_explicit(count, memory_order_acquire);
	return 0;
}

EXPORTED int ibv_read_comp_cntr(struct ibv_comp_cntr *comp_cntr, uint64_t *value)
{
	return read_count(comp_cntr, COMP_CNTR_COMPLETIONS, value);
}

EXPORTED int ibv_read_err_comp_cntr(struct ibv_comp_cntr *comp_cntr, uint64_t *value)
{
	return read_count(comp_cntr, COMP_CNTR_ERRORS, value);
}

/* Like rdma-core's, this ignores comp_mask, and the bits of op_mask that it does not know. */
EXPORTED int ibv_qp_attach_comp_cntr(struct ibv_qp *qp, struct ibv_comp_cntr *comp_cntr,
				     struct ibv_qp_attach_comp_cntr_attr *attr)
{
	struct comp_cntr_attach_attr options;
	struct method_attr attrs[] = {
		{ .id = ATTR_ATTACH_QP, .value = qp->handle },
		{ .id = ATTR_ATTACH_COMP_CNTR, .value = to_core_cntr(comp_cntr)->base.handle },
		{ .id = ATTR_ATTACH_OP_MASK, .size = sizeof(options.op_mask) },
	};

	if (!provider_of(qp->context)->create_comp_cntr)
		return verb_status(lacks(qp->context, "qp_attach_comp_cntr"));
	memcpy(&options, attr, sizeof(options));
	attrs[ATTR_ATTACH_OP_MASK].value = options.op_mask & COMP_CNTR_ALL_OPS;
	return verb_status(verbsim_cmd_method(qp->context, UVERBS_OBJECT_QP,
					      METHOD_QP_ATTACH_COMP_CNTR, attrs,
					      ARRAY_SIZE(attrs)));
}
