/* Shared receive queues, which are wholly the provider's. */
#include "verbs/core.h"

EXPORTED struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *srq_init_attr)
{
	struct ibv_srq *srq = NULL;
	int error = CALL_OPTIONAL(pd->context, create_srq, pd, srq_init_attr, &srq);

	return verb_object(error, srq);
}

EXPORTED int ibv_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr, int srq_attr_mask)
{
	return verb_status(CALL_OPTIONAL(srq->context, modify_srq, srq, srq_attr, srq_attr_mask));
}

EXPORTED int ibv_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr)
{
	return verb_status(CALL_OPTIONAL(srq->context, query_srq, srq, srq_attr));
}

EXPORTED int ibv_destroy_srq(struct ibv_srq *srq)
{
	return verb_status(CALL_OPTIONAL(srq->context, destroy_srq, srq));
}
