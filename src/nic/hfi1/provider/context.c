/* The table that libibverbs calls. */

#include "nic/hfi1/provider/provider.h"
#include "verbs/doorbell_calls.h"

static const struct provider hfi1_provider = {
	.driver_id = HFI1_DRIVER_ID,
	.abi_version = HFI1_ABI_VERSION,
	.context_size = sizeof(struct core_context),
	.lacks_extended_cqs = true,
	.lacks_extended_qps = true,
	.has_ahs = true,
	.has_firmware_version = true,

	.create_cq = hfi1_user_create_cq,
	.resize_cq = hfi1_user_resize_cq,
	.destroy_cq = hfi1_user_destroy_cq,
	.poll_cq = hfi1_user_poll_cq,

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
