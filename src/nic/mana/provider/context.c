/* Opening a device, allocating PDs, and the table that libibverbs calls. */
#include "nic/mana/provider/context.h"

#include <sys/mman.h>

#include "nic/mana/provider/cq.h"
#include "nic/mana/provider/qp.h"
#include "verbs/doorbell_calls.h"

static int open_context(struct ibv_context *context)
{
	struct mana_context_reply reply = { 0 };
	int error = verbsim_cmd_get_context(context, &(struct driver_data){ WITH_REPLY(reply) });

	if (error)
		return error;
	to_mana_context(context)->has_pdns = reply.comp_mask & MANA_CONTEXT_HAS_PDNS;
	return verbsim_cmd_map(context, MANA_DOORBELL_KEY, MANA_PAGE_SIZE, PROT_WRITE,
			       &to_mana_context(context)->doorbell_page);
}

static void close_context(struct ibv_context *base)
{
	struct mana_user_context *context = to_mana_context(base);

	mana_qp_table_free(&context->by_send_id);
	mana_qp_table_free(&context->by_recv_id);
	verbsim_cmd_unmap(&context->doorbell_page);
}

/* libmana ignores the flags that it does not know. */
struct ibv_pd *mana_alloc_pd(struct ibv_context *context, uint32_t flags)
{
	struct mana_pd_request request = { .comp_mask = flags & MANADV_PD_FLAGS_SHORT_PDN
								? MANA_PD_SHORT_PDN
								: 0 };
	struct mana_pd_reply reply = { 0 };
	struct driver_data driver = { WITH_REQUEST(request), WITH_REPLY(reply) };
	struct ibv_pd *pd = NULL;
	int error;

	if (!to_mana_context(context)->has_pdns)
		driver.request_size = 0;
	if (request.comp_mask && !driver.request_size)
		error = refuse(EOPNOTSUPP, "manadv_alloc_pd: the driver offers no PD numbers");
	else
		error = verbsim_cmd_alloc_pd(context, &driver, &pd);
	if (!error)
		to_core_pd(pd)->number = reply.pdn;
	return verb_object(error, pd);
}

static struct ibv_pd *alloc_plain_pd(struct ibv_context *context)
{
	return mana_alloc_pd(context, 0);
}

static void on_async_event(struct ibv_context *context, const struct ibv_async_event *event)
{
	(void)context;
	switch (event->event_type) {
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
	case IBV_EVENT_PATH_MIG_ERR:
		mana_fail_qp(to_mana_qp(event->element.qp));
		break;
	default:
		break;
	}
}

static const struct provider mana_provider = {
	.driver_id = MANA_DRIVER_ID,
	.abi_version = MANA_ABI_VERSION,
	.context_size = sizeof(struct mana_user_context),
	.lacks_extended_cqs = true,
	.has_parent_domains = true, /* their pd_context names the port of a raw-packet QP */
	.reports = VERBSIM_REPORTS_POSTS | VERBSIM_REPORTS_ARMS | VERBSIM_REPORTS_RECEIVES,
	.open = open_context,
	.close = close_context,
	.on_async_event = on_async_event,
	.alloc_pd = alloc_plain_pd,

	.create_cq = mana_create_cq,
	.destroy_cq = mana_destroy_cq,
	.poll_cq = mana_poll_cq,
	.req_notify_cq = mana_arm_cq,

	.create_qp = mana_create_qp,
	.modify_qp = mana_modify_qp,
	.destroy_qp = mana_destroy_qp,
	.post_send = mana_post_send,
	.post_recv = mana_post_recv,
};

const struct provider *verbsim_provider(void)
{
	return &mana_provider;
}

int mana_check_adapter(const char *verb, struct ibv_context *context)
{
	if (to_core_device(context->device)->provider != &mana_provider)
		return refuse(EOPNOTSUPP, "%s: %s is not a MANA", verb, context->device->name);
	return 0;
}
