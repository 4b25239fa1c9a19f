/* Protection, thread and parent domains. */
#include <stdlib.h>

#include "verbs/core.h"

int verbsim_cmd_alloc_pd(struct ibv_context *context, const struct driver_data *driver,
			 struct ibv_pd **result)
{
	struct ib_uverbs_alloc_pd request = { 0 };
	struct ib_uverbs_alloc_pd_resp reply = { 0 };
	struct core_pd *pd = calloc(1, sizeof(*pd));
	int error = pd ? verbsim_cmd(context, COMMAND(ALLOC_PD, request, reply), driver) : -ENOMEM;

	if (error) {
		free(pd);
		return error;
	}
	pd->base = (struct ibv_pd){ .context = context, .handle = reply.pd_handle };
	*result = &pd->base;
	return 0;
}

EXPORTED struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	struct ibv_pd *pd = NULL;
	int error;

	if (provider_of(context)->alloc_pd)
		return provider_of(context)->alloc_pd(context);
	error = verbsim_cmd_alloc_pd(context, NULL, &pd);
	return verb_object(error, pd);
}

EXPORTED int ibv_dealloc_pd(struct ibv_pd *pd)
{
	struct ib_uverbs_dealloc_pd request = { .pd_handle = pd->handle };
	struct core_pd *core = to_core_pd(pd);
	int users = core->users;
	int error;

	if (users)
		error = refuse(EBUSY, "%s %u is still in use by %d %s%s; destroy %s first",
			       core->wrapped ? "this parent domain of PD" : "PD", pd->handle, users,
			       core->wrapped ? "queue" : "parent domain", users > 1 ? "s" : "",
			       users > 1 ? "those" : "that");
	else
		error = core->wrapped
				? 0
				: verbsim_cmd(pd->context,
					      COMMAND_WITHOUT_REPLY(DEALLOC_PD, request), NULL);
	if (error)
		return verb_status(error);
	if (core->wrapped && provider_of(pd->context)->has_thread_domains)
		core->wrapped->users--;
	if (core->td)
		core->td->users--;
	free(core);
	return 0;
}

struct ibv_td *core_alloc_td(struct ibv_context *context, struct ibv_td_init_attr *attr)
{
	struct core_td *td;

	if (attr->comp_mask)
		return verb_object(lacks(context, "alloc_td with a comp_mask"), NULL);
	td = calloc(1, sizeof(*td));
	if (!td)
		return NULL;
	td->base.context = context;
	return &td->base;
}

int core_dealloc_td(struct ibv_td *td)
{
	struct core_td *core = container_of(td, struct core_td, base);
	int users = core->users;

	if (users)
		return verb_status(
			refuse(EBUSY, "%d parent domains still use the thread domain", users));
	free(core);
	return 0;
}

static int check_parent_domain(struct ibv_context *context,
			       const struct ibv_parent_domain_init_attr *attr)
{
	if (!attr->pd || attr->pd->context != context || (attr->td && attr->td->context != context))
		return refuse(EINVAL, "a parent domain needs a PD, and any TD, of its own context");
	if (attr->comp_mask &
	    ~(IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT |
	      (provider_of(context)->ignores_allocators ? IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS
							: 0)))
		return refuse(EOPNOTSUPP,
			      "a parent domain's comp_mask is %#x, but only pd_context is offered",
			      attr->comp_mask);
	if (to_core_pd(attr->pd)->wrapped && provider_of(context)->has_thread_domains)
		return refuse(EINVAL,
			      "a parent domain wraps a plain PD, not another parent domain");
	return 0;
}

struct ibv_pd *core_alloc_parent_domain(struct ibv_context *context,
					struct ibv_parent_domain_init_attr *attr)
{
	int error = check_parent_domain(context, attr);
	struct core_pd *parent = error ? NULL : calloc(1, sizeof(*parent));

	if (!parent)
		return verb_object(error ? error : -ENOMEM, NULL);
	parent->base = *attr->pd;
	parent->wrapped = to_core_pd(attr->pd);
	parent->wrapped->users += provider_of(context)->has_thread_domains;
	if (attr->td) {
		parent->td = container_of(attr->td, struct core_td, base);
		parent->td->users++;
	}
	return &parent->base;
}
