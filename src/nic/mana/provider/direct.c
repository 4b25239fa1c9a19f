/* The direct verbs of manadv.h. */
#include "nic/mana/provider/context.h"
#include "nic/mana/provider/cq.h"

enum {
	ETHERNET_OBJECTS = MANADV_OBJ_QP | MANADV_OBJ_RWQ,
	KNOWN_OBJECTS = MANADV_OBJ_CQ | MANADV_OBJ_PD | ETHERNET_OBJECTS,
};

EXPORTED int manadv_set_context_attr(struct ibv_context *ibv_ctx,
				     enum manadv_set_ctx_attr_type type, void *attr)
{
	int error = mana_check_adapter(__func__, ibv_ctx);

	if (!error && type != MANADV_CTX_ATTR_BUF_ALLOCATORS)
		error = refuse(EOPNOTSUPP, "%s: type is %u, but only allocators (0) can be set",
			       __func__, type);
	if (!error)
		to_mana_context(ibv_ctx)->allocators = *(const struct manadv_ctx_allocators *)attr;
	return verb_status(error);
}

EXPORTED struct ibv_pd *manadv_alloc_pd(struct ibv_context *context, uint32_t flags)
{
	int error = mana_check_adapter(__func__, context);

	return error ? verb_object(error, NULL) : mana_alloc_pd(context, flags);
}

static int describe_pd(struct ibv_pd *pd, struct manadv_pd *description)
{
	int error = mana_check_adapter("manadv_init_obj", pd->context);

	if (!error)
		description->pdn = to_core_pd(pd)->number;
	return error;
}

/* The program gets the ring but not the doorbell, so this provider still reports every arming. */
static int describe_cq(struct ibv_cq *base, struct manadv_cq *description)
{
	const struct mana_user_cq *cq = to_mana_cq(base);
	int error = mana_check_adapter("manadv_init_obj", base->context);

	if (!error)
		*description = (struct manadv_cq){ cq->buffer.start, cq->requested_depth, cq->id };
	return error;
}

EXPORTED int manadv_init_obj(struct manadv_obj *obj, uint64_t obj_type)
{
	int error = 0;

	if (obj_type & ~(uint64_t)KNOWN_OBJECTS)
		error = refuse(EINVAL, "%s: obj_type is %#lx, but only the bits %#x exist",
			       __func__, obj_type, KNOWN_OBJECTS);
	else if (obj_type & ETHERNET_OBJECTS)
		error = refuse(EOPNOTSUPP, "%s: there are no raw-packet QPs or WQs to describe",
			       __func__);
	else if (obj_type & MANADV_OBJ_CQ)
		error = describe_cq(obj->cq.in, obj->cq.out);
	if (!error && (obj_type & MANADV_OBJ_PD))
		error = describe_pd(obj->pd.in, obj->pd.out);
	return verb_status(error);
}
