/* Opening and closing a device, and the table through which verbs.h's inline verbs reach us. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "verbs/core.h"
#include "verbs/doorbell_calls.h"

static int refuse_bind(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	(void)mw;
	(void)bind;
	return verb_status(lacks(qp->context, "bind_mw"));
}

/* For the entries left NULL, the inline functions of verbs.h return EOPNOTSUPP. */
static void fill_verbs(struct verbs_context *verbs, const struct provider *provider)
{
	struct ibv_context_ops *ops = &verbs->context.ops;

	verbs->sz = sizeof(*verbs);
	verbs->context.abi_compat = pointer_from(UINTPTR_MAX); /* marks an extended context */
	verbs->query_device_ex = core_query_device_ex;
	verbs->query_port = core_query_port;
	verbs->alloc_td = provider->has_thread_domains ? core_alloc_td : NULL;
	verbs->query_rt_values = provider->has_timestamps ? core_query_rt_values : NULL;
	verbs->advise_mr = core_advise_mr;
	verbs->alloc_dm = core_alloc_dm;
	verbs->free_dm = core_free_dm;
	verbs->reg_dm_mr = core_reg_dm_mr;
	verbs->dealloc_td = core_dealloc_td;
	verbs->alloc_parent_domain = provider->has_parent_domains ? core_alloc_parent_domain : NULL;
	verbs->create_cq_ex = provider->lacks_extended_cqs ? NULL : core_create_cq_ex;
	verbs->create_qp_ex = provider->lacks_extended_qps ? NULL : core_create_qp_ex;

	ops->_compat_query_device = ibv_query_device;
	ops->_compat_query_port = ibv_query_port;
	ops->post_send = provider->post_send;
	ops->post_recv = provider->post_recv;
	ops->post_srq_recv = provider->post_srq_recv;
	ops->poll_cq = provider->poll_cq;
	ops->req_notify_cq = provider->req_notify_cq ? provider->req_notify_cq : core_arm_cq;
	ops->alloc_mw = core_alloc_mw;
	ops->dealloc_mw = core_dealloc_mw;
	ops->bind_mw = provider->bind_mw ? provider->bind_mw : refuse_bind;
}

static int open_context(struct ibv_context *context)
{
	char node[sizeof("/dev/infiniband/") + IBV_SYSFS_NAME_MAX];

	(void)snprintf(node, sizeof(node), "/dev/infiniband/%s", context->device->dev_name);
	context->cmd_fd = open(node, O_RDWR | O_CLOEXEC);
	if (context->cmd_fd < 0)
		return -errno;
	return provider_of(context)->open ? provider_of(context)->open(context)
					  : verbsim_cmd_get_context(context, NULL);
}

EXPORTED struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	const struct provider *provider = to_core_device(device)->provider;
	struct core_context *core = calloc(1, provider->context_size);
	struct ibv_context *context;
	int error;

	if (!core)
		return NULL;
	core->provider = provider;
	fill_verbs(&core->verbs, provider);
	context = &core->verbs.context;
	context->device = device;
	context->async_fd = -1;
	pthread_mutex_init(&context->mutex, NULL);

	error = open_context(context);
	if (error) {
		ibv_close_device(context);
		return verb_object(error, NULL);
	}
	if (verbsim_context_opened)
		verbsim_context_opened(context);
	if (verbsim_wrap_context)
		verbsim_wrap_context(context, false);
	return context;
}

EXPORTED int ibv_close_device(struct ibv_context *context)
{
	if (provider_of(context)->close)
		provider_of(context)->close(context);
	if (verbsim_context_closing)
		verbsim_context_closing(context);
	if (context->cmd_fd >= 0)
		close(context->cmd_fd);
	if (context->async_fd >= 0)
		close(context->async_fd);
	pthread_mutex_destroy(&context->mutex);
	free(container_of(context, struct core_context, verbs.context));
	return 0;
}

int verbsim_cmd_get_context(struct ibv_context *context, const struct driver_data *driver)
{
	struct ib_uverbs_get_context request = { 0 };
	struct ib_uverbs_get_context_resp reply = { 0 };
	int error = verbsim_cmd(context, COMMAND(GET_CONTEXT, request, reply), driver);

	if (error)
		return error;
	context->async_fd = (int)reply.async_fd;
	context->num_comp_vectors = (int)reply.num_comp_vectors;
	if (!promise_reports(context, provider_of(context)->reports))
		return refuse(ENODEV, "%s is not a simulated adapter; use `verbsim run`",
			      context->device->name);
	return 0;
}
