/* The table that libibverbs calls. */
#include "nic/roce/provider/provider.h"
#include "verbs/doorbell_calls.h"

static const struct provider roce_provider = {
	.driver_id = ROCE_DRIVER_ID,
	.abi_version = ROCE_ABI_VERSION,
	.context_size = sizeof(struct core_context),
	.has_ahs = true,
	.has_parent_domains = true,
	.has_thread_domains = true,
	.ignores_allocators = true,
	.has_timestamps = true,
	.reports = VERBSIM_REPORTS_POSTS | VERBSIM_REPORTS_ARMS,
	.has_firmware_version = true,

	.create_cq = roce_user_create_cq,
	.resize_cq = roce_user_resize_cq,
	.destroy_cq = roce_user_destroy_cq,
	.poll_cq = roce_user_poll_cq,

	.create_srq = roce_user_create_srq,
	.modify_srq = roce_user_modify_srq,
	.destroy_srq = roce_user_destroy_srq,
	.post_srq_recv = roce_user_post_srq_recv,

	.create_qp = roce_user_create_qp,
	.modify_qp = roce_user_modify_qp,
	.destroy_qp = roce_user_destroy_qp,
	.post_send = roce_user_post_send,
	.post_recv = roce_user_post_recv,
	.bind_mw = roce_user_bind_mw,
};

const struct provider *verbsim_provider(void)
{
	return &roce_provider;
}
