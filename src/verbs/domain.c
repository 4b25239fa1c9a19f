/* Protection, thread and parent domains. */
#include "verbs/core.h"

EXPORTED struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	struct ibv_pd *pd = NULL;
	int error = provider_of(context)->alloc_pd(context, &pd);

	return verb_object(error, pd);
}

EXPORTED int ibv_dealloc_pd(struct ibv_pd *pd)
{
	return verb_status(provider_of(pd->context)->dealloc_pd(pd));
}

struct ibv_td *core_alloc_td(struct ibv_context *context, struct ibv_td_init_attr *attr)
{
	struct ibv_td *td = NULL;
	int error = CALL_OPTIONAL(context, alloc_td, context, attr, &td);

	return verb_object(error, td);
}

int core_dealloc_td(struct ibv_td *td)
{
	return verb_status(CALL_OPTIONAL(td->context, dealloc_td, td));
}

struct ibv_pd *core_alloc_parent_domain(struct ibv_context *context,
					struct ibv_parent_domain_init_attr *attr)
{
	struct ibv_pd *pd = NULL;
	int error;

	if (!attr->pd || attr->pd->context != context || (attr->td && attr->td->context != context))
		error = refuse(EINVAL,
			       "a parent domain needs a PD, and any TD, of its own context");
	else
		error = CALL_OPTIONAL(context, alloc_parent_domain, attr, &pd);
	return verb_object(error, pd);
}

int verbsim_cmd_alloc_pd(struct ibv_context *context, struct ibv_pd *pd,
			 const struct driver_data *driver)
{
	struct ib_uverbs_alloc_pd request = { 0 };
	struct ib_uverbs_alloc_pd_resp reply = { 0 };
	struct command command = { IB_USER_VERBS_CMD_ALLOC_PD, WITH_REQUEST(request),
				   WITH_REPLY(reply) };
	int error = verbsim_cmd(context, &command, driver);

	*pd = (struct ibv_pd){ .context = context, .handle = reply.pd_handle };
	return error;
}

int verbsim_cmd_dealloc_pd(struct ibv_pd *pd)
{
	struct ib_uverbs_dealloc_pd request = { .pd_handle = pd->handle };
	struct command command = { IB_USER_VERBS_CMD_DEALLOC_PD, WITH_REQUEST(request) };

	return verbsim_cmd(pd->context, &command, NULL);
}
