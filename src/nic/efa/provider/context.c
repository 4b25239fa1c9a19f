/* Opening a device, querying its limits, and the table of operations that libibverbs calls. */
#include "nic/efa/provider/context.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "nic/efa/provider/cq.h"
#include "nic/efa/provider/qp.h"
#include "verbs/doorbell_calls.h"

static int get_context(struct efa_user_context *context)
{
	struct efa_context_request request = {
		.supported_caps = EFA_CONTEXT_OFFERS_TX_BATCH | EFA_CONTEXT_OFFERS_MIN_SQ_WR,
	};
	struct efa_context_reply *reply = &context->queues;
	struct driver_data driver = { WITH_REQUEST(request), WITH_REPLY(*reply) };
	int error = verbsim_cmd_get_context(&context->core.verbs.context, &driver);

	if (error)
		return error;
	/* A driver from before 128-byte WQEs knows only one inline size. */
	if (!reply->inline_buf_size_ex)
		reply->inline_buf_size_ex = reply->inline_buf_size;
	return efa_check_offered("the driver data that the provider needs", EFA_UDATA_CREATE_AH,
				 reply->cmds_supp_udata_mask);
}

static int query_limits(struct efa_user_context *context)
{
	bool has_reply = context->queues.cmds_supp_udata_mask & EFA_UDATA_QUERY_DEVICE;
	struct driver_data driver = { WITH_REPLY(context->device) };
	struct ibv_device_attr_ex attr;
	int error = verbsim_cmd_query_device(&context->core.verbs.context, &attr,
					     has_reply ? &driver : NULL);

	if (error)
		return error;
	context->max_rdma_sge = attr.orig_attr.max_sge_rd;
	context->slot_mask = round_up_pow2(attr.orig_attr.max_qp) - 1;
	context->slots = calloc(context->slot_mask + 1, sizeof(*context->slots));
	return context->slots ? 0 : -ENOMEM;
}

static int open_context(struct ibv_context *context)
{
	int error = get_context(to_efa_context(context));

	return error ? error : query_limits(to_efa_context(context));
}

static void close_context(struct ibv_context *context)
{
	free(to_efa_context(context)->slots);
}

static void amend_device_attr(struct ibv_context *context, uint64_t firmware,
			      struct ibv_device_attr *attr)
{
	int narrow_wqes = (int)(to_efa_context(context)->queues.max_llq_size / EFA_WQE_SIZE_NARROW);

	attr->max_qp_wr = MIN_OF(attr->max_qp_wr, narrow_wqes);
	snprintf(attr->fw_ver, sizeof(attr->fw_ver), "%u.%u.%u.%u", (uint8_t)firmware,
		 (uint8_t)(firmware >> 8), (uint8_t)(firmware >> 16), (uint8_t)(firmware >> 24));
}

static unsigned data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode opcode)
{
	(void)opcode;
	return efa_can(to_efa_context(qp->context), EFA_CAP_DATA_POLLING_128) ? IN_ORDER_128_BYTES
									      : 0;
}

static const struct provider efa_provider = {
	.driver_id = EFA_DRIVER_ID,
	.abi_version = EFA_ABI_VERSION,
	.context_size = sizeof(struct efa_user_context),
	.has_ahs = true,
	.has_parent_domains = true,
	.has_thread_domains = true,
	.reports = VERBSIM_REPORTS_POSTS | VERBSIM_REPORTS_ARMS,
	.open = open_context,
	.close = close_context,
	.amend_device_attr = amend_device_attr,
	.data_in_order = data_in_order,

	.create_cq = efa_create_cq,
	.destroy_cq = efa_destroy_cq,
	.poll_cq = efa_poll_cq,
	.req_notify_cq = efa_arm_cq,
	.on_cq_event = efa_count_cq_event,
	.create_comp_cntr = efa_create_comp_cntr,

	.create_qp = efa_create_ud_qp,
	.modify_qp = efa_modify_qp,
	.destroy_qp = efa_destroy_qp,
	.post_send = efa_post_send,
	.post_recv = efa_post_recv,
};

const struct provider *verbsim_provider(void)
{
	return &efa_provider;
}

int efa_check_adapter(const char *verb, struct ibv_context *context)
{
	if (to_core_device(context->device)->provider != &efa_provider)
		return refuse(EOPNOTSUPP, "%s: %s is not an EFA", verb, context->device->name);
	return 0;
}

int efa_check_direct_verb(const char *verb, struct ibv_context *context, uint32_t inlen,
			  size_t last_offset)
{
	int error = efa_check_adapter(verb, context);

	if (!error && inlen <= last_offset)
		return refuse(EINVAL, "%s: inlen is %u, under %zu; pass the structure's size", verb,
			      inlen, last_offset + 1);
	return error;
}

int efa_import_attr(void *ours, size_t size, const void *theirs, uint32_t inlen)
{
	if (inlen > size && !is_all_zero((const uint8_t *)theirs + size, inlen - size))
		return refuse(EINVAL,
			      "of %u bytes of attributes, all after the first %zu must be 0", inlen,
			      size);
	memset(ours, 0, size);
	memcpy(ours, theirs, MIN_OF(size, inlen));
	return 0;
}

int efa_check_offered(const char *name, uint64_t given, uint64_t offered)
{
	if (given & ~offered)
		return refuse(EOPNOTSUPP, "%s is %#lx, but only the bits %#lx are offered", name,
			      given, offered);
	return 0;
}

int efa_check_unset(const char *name, uint64_t value)
{
	return value ? refuse(EINVAL, "%s is %#lx, but must be 0", name, value) : 0;
}

int efa_doorbell_map(struct ibv_context *context, uint64_t key, uint32_t offset,
		     struct efa_doorbell *doorbell)
{
	int error = verbsim_cmd_map(context, key, getpagesize(), PROT_READ | PROT_WRITE,
				    &doorbell->page);

	if (!error)
		doorbell->word = (void *)((uint8_t *)doorbell->page.start + offset);
	return error;
}
