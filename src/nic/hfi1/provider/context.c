/* Opening a device, and the table that libibverbs calls. */
#include <stdio.h>

#include "nic/hfi1/provider/provider.h"
#include "verbs/doorbell_calls.h"

static void amend_device_attr(struct ibv_context *context, uint64_t firmware,
			      struct ibv_device_attr *attr)
{
	(void)context;
	snprintf(attr->fw_ver, sizeof(attr->fw_ver), "%u.%u.%u", (uint16_t)(firmware >> 32),
		 (uint16_t)(firmware >> 16), (uint16_t)firmware);
}

static const struct provider hfi1_provider = {
	.driver_id = HFI1_DRIVER_ID,
	.abi_version = HFI1_ABI_VERSION,
	.context_size = sizeof(struct core_context),
	.lacks_extended_cqs = true,
	.lacks_extended_qps = true,
	.has_ahs = true,
	.amend_device_attr = amend_device_attr,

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
	.destroy_qp = hfi1_user_destroy_qp,
	.post_send = hfi1_user_post_send,
	.post_recv = hfi1_user_post_recv,
};

const struct provider *verbsim_provider(void)
{
	return &hfi1_provider;
}
