/* Opening a device, the objects that have no ring, and the table that libibverbs calls. */
#include <stdio.h>
#include <stdlib.h>

#include "nic/hfi1/provider/provider.h"
#include "util/log.h"
#include "verbs/doorbell_calls.h"

static int open_context(struct ibv_context *context)
{
	int error = verbsim_cmd_get_context(context, NULL);

	if (!error && !promise_reports(context, 0))
		return refuse(ENODEV, "%s is not a simulated adapter; use `verbsim run`",
			      context->device->name);
	return error;
}

static void close_context(struct ibv_context *context)
{
	(void)context;
}

static void amend_device_attr(struct ibv_context *context, uint64_t firmware,
			      struct ibv_device_attr *attr)
{
	(void)context;
	snprintf(attr->fw_ver, sizeof(attr->fw_ver), "%u.%u.%u", (uint16_t)(firmware >> 32),
		 (uint16_t)(firmware >> 16), (uint16_t)firmware);
}

static int alloc_pd(struct ibv_context *context, struct ibv_pd **created)
{
	struct ibv_pd *pd = malloc(sizeof(*pd));
	int error = pd ? verbsim_cmd_alloc_pd(context, pd, NULL) : -ENOMEM;

	if (error)
		free(pd);
	else
		*created = pd;
	return error;
}

static int dealloc_pd(struct ibv_pd *pd)
{
	int error = verbsim_cmd_dealloc_pd(pd);

	if (!error)
		free(pd);
	return error;
}

static int create_ah(struct ibv_pd *pd, const struct ibv_ah_attr *attr, struct ibv_ah **created)
{
	struct ibv_ah *ah = malloc(sizeof(*ah));
	int error = ah ? verbsim_cmd_create_ah(pd, attr, ah, NULL) : -ENOMEM;

	if (error)
		free(ah);
	else
		*created = ah;
	return error;
}

static int destroy_ah(struct ibv_ah *ah)
{
	int error = verbsim_cmd_destroy_ah(ah);

	if (!error)
		free(ah);
	return error;
}

static const struct provider hfi1_provider = {
	.driver_id = HFI1_DRIVER_ID,
	.abi_version = HFI1_ABI_VERSION,
	.context_size = sizeof(struct core_context),
	.lacks_extended_cqs = true,
	.lacks_extended_qps = true,
	.open = open_context,
	.close = close_context,
	.amend_device_attr = amend_device_attr,

	.alloc_pd = alloc_pd,
	.dealloc_pd = dealloc_pd,
	.create_ah = create_ah,
	.destroy_ah = destroy_ah,

	.create_cq = hfi1_user_create_cq,
	.resize_cq = hfi1_user_resize_cq,
	.destroy_cq = hfi1_user_destroy_cq,
	.poll_cq = hfi1_user_poll_cq,
	.req_notify_cq = hfi1_user_arm_cq,

	.create_srq = hfi1_user_create_srq,
	.modify_srq = hfi1_user_modify_srq,
	.destroy_srq = hfi1_user_destroy_srq,
	.post_srq_recv = hfi1_user_post_srq_recv,

	.create_qp = hfi1_user_create_qp,
	.modify_qp = hfi1_user_modify_qp,
	.destroy_qp = hfi1_user_destroy_qp,
	.post_send = hfi1_user_post_send,
	.post_recv = hfi1_user_post_recv,
};

const struct provider *verbsim_provider(void)
{
	return &hfi1_provider;
}
