#include "nic/efa/provider/domain.h"

#include <rdma/ib_user_ioctl_cmds.h>
#include <stdlib.h>

static struct efa_user_td *to_efa_td(struct ibv_td *td)
{
	return container_of(td, struct efa_user_td, base);
}

int efa_alloc_pd(struct ibv_context *context, struct ibv_pd **result)
{
	struct efa_user_pd *pd = calloc(1, sizeof(*pd));
	struct efa_pd_reply reply;
	struct driver_data driver = { WITH_REPLY(reply) };
	int error = pd ? verbsim_cmd_alloc_pd(context, &pd->base, &driver) : -ENOMEM;

	if (error)
		free(pd);
	else
		*result = &pd->base;
	return error;
}

int efa_alloc_parent_domain(const struct ibv_parent_domain_init_attr *attr, struct ibv_pd **result)
{
	struct efa_user_pd *wrapped = to_efa_pd(attr->pd);
	struct efa_user_pd *parent;
	int error = efa_check_offered("a parent domain's comp_mask", attr->comp_mask,
				      IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT);

	if (error)
		return error;
	if (wrapped->wrapped)
		return refuse(EINVAL,
			      "a parent domain wraps a plain PD, not another parent domain");
	parent = calloc(1, sizeof(*parent));
	if (!parent)
		return -ENOMEM;
	parent->base = wrapped->base;
	parent->wrapped = wrapped;
	wrapped->users++;
	if (attr->td) {
		parent->td = to_efa_td(attr->td);
		parent->td->users++;
	}
	*result = &parent->base;
	return 0;
}

int efa_dealloc_pd(struct ibv_pd *base)
{
	struct efa_user_pd *pd = to_efa_pd(base);
	int users = pd->users;
	int error;

	if (users)
		return refuse(EBUSY, "%d queues or parent domains still use the domain", users);
	error = pd->wrapped ? 0 : verbsim_cmd_dealloc_pd(base);
	if (error)
		return error;
	if (pd->wrapped)
		pd->wrapped->users--;
	if (pd->td)
		pd->td->users--;
	free(pd);
	return 0;
}

int efa_alloc_td(struct ibv_context *context, const struct ibv_td_init_attr *attr,
		 struct ibv_td **result)
{
	struct efa_user_td *td;
	int error = efa_check_offered("a thread domain's comp_mask", attr->comp_mask, 0);

	if (error)
		return error;
	td = calloc(1, sizeof(*td));
	if (!td)
		return -ENOMEM;
	td->base.context = context;
	*result = &td->base;
	return 0;
}

int efa_dealloc_td(struct ibv_td *base)
{
	struct efa_user_td *td = to_efa_td(base);
	int users = td->users;

	if (users)
		return refuse(EBUSY, "%d parent domains still use the thread domain", users);
	free(td);
	return 0;
}

int efa_create_ah(struct ibv_pd *pd, const struct ibv_ah_attr *attr, struct ibv_ah **result)
{
	struct efa_user_ah *ah = malloc(sizeof(*ah));
	struct efa_ah_reply reply = { 0 };
	struct driver_data driver = { WITH_REPLY(reply) };
	int error = ah ? verbsim_cmd_create_ah(pd, attr, &ah->base, &driver) : -ENOMEM;

	if (error) {
		free(ah);
		return error;
	}
	ah->number = reply.ahn;
	*result = &ah->base;
	return 0;
}

int efa_destroy_ah(struct ibv_ah *base)
{
	int error = verbsim_cmd_destroy_ah(base);

	if (!error)
		free(to_efa_ah(base));
	return error;
}

EXPORTED int efadv_query_ah(struct ibv_ah *ah, struct efadv_ah_attr *attr, uint32_t inlen)
{
	int error = CHECK_DIRECT_VERB(ah->context, attr, ahn, inlen);

	if (error)
		return verb_status(error);
	memset(attr, 0, inlen);
	attr->ahn = to_efa_ah(ah)->number;
	return 0;
}

static struct method_attr output_of(uint16_t id, uint16_t *value)
{
	return (struct method_attr){ .id = id, .size = sizeof(*value), .output = value };
}

EXPORTED int efadv_query_mr(struct ibv_mr *mr, struct efadv_mr_attr *attr, uint32_t inlen)
{
	struct efadv_mr_attr reply = { 0 }; /* the driver's validity bits are those of efadv.h */
	const struct method_attr attrs[] = {
		{ .id = EFA_QUERY_MR_HANDLE, .value = mr->handle },
		output_of(EFA_QUERY_MR_IC_ID_VALIDITY, &reply.ic_id_validity),
		output_of(EFA_QUERY_MR_RECV_IC_ID, &reply.recv_ic_id),
		output_of(EFA_QUERY_MR_RDMA_READ_IC_ID, &reply.rdma_read_ic_id),
		output_of(EFA_QUERY_MR_RDMA_RECV_IC_ID, &reply.rdma_recv_ic_id),
	};
	int error = CHECK_DIRECT_VERB(mr->context, attr, rdma_recv_ic_id, inlen);

	if (!error)
		error = verbsim_cmd_method(mr->context, UVERBS_OBJECT_MR, EFA_METHOD_QUERY_MR,
					   attrs, ARRAY_SIZE(attrs));
	if (error)
		return verb_status(error);

	memset(attr, 0, inlen);
	attr->ic_id_validity = reply.ic_id_validity;
	if (reply.ic_id_validity & EFADV_MR_ATTR_VALIDITY_RECV_IC_ID)
		attr->recv_ic_id = reply.recv_ic_id;
	if (reply.ic_id_validity & EFADV_MR_ATTR_VALIDITY_RDMA_READ_IC_ID)
		attr->rdma_read_ic_id = reply.rdma_read_ic_id;
	if (reply.ic_id_validity & EFADV_MR_ATTR_VALIDITY_RDMA_RECV_IC_ID)
		attr->rdma_recv_ic_id = reply.rdma_recv_ic_id;
	return 0;
}
