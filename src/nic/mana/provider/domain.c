#include "nic/mana/provider/domain.h"

#include <stdlib.h>

#include "util/log.h"
#include "verbs/provider.h"

struct mana_user_pd {
	struct ibv_pd base;
	bool is_parent; /* it only borrows the kernel's object */
};

static int hand_out(struct mana_user_pd pd, struct ibv_pd **result)
{
	struct mana_user_pd *copy = malloc(sizeof(*copy));

	if (!copy)
		return -ENOMEM;
	*copy = pd;
	*result = &copy->base;
	return 0;
}

int mana_alloc_pd(struct ibv_context *context, struct ibv_pd **result)
{
	struct mana_user_pd pd = { .is_parent = false };
	int error = verbsim_cmd_alloc_pd(context, &pd.base, NULL);

	if (error)
		return error;
	error = hand_out(pd, result);
	if (error)
		verbsim_cmd_dealloc_pd(&pd.base);
	return error;
}

/* pd_context names the port of a raw-packet QP, so nothing here needs it. */
int mana_alloc_parent_domain(const struct ibv_parent_domain_init_attr *attr, struct ibv_pd **result)
{
	if (attr->comp_mask & ~IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT)
		return refuse(EOPNOTSUPP,
			      "a parent domain's comp_mask is %#x, but only pd_context is offered",
			      attr->comp_mask);
	return hand_out((struct mana_user_pd){ *attr->pd, .is_parent = true }, result);
}

int mana_dealloc_pd(struct ibv_pd *base)
{
	struct mana_user_pd *pd = container_of(base, struct mana_user_pd, base);
	int error = pd->is_parent ? 0 : verbsim_cmd_dealloc_pd(base);

	if (!error)
		free(pd);
	return error;
}
