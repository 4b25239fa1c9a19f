/* The hooks on EFA's direct verbs: those that make queues, and those that expose their rings. */
#include <infiniband/efadv.h>

#include "hooks/hooks.h"
#include "hooks/stock.h"
#include "verbs/doorbell_calls.h"

#define LIBEFA "libefa.so.1"

EXPORTED struct ibv_qp *efadv_create_driver_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr,
					       uint32_t driver_qp_type)
{
	__auto_type stock = STOCK(LIBEFA, efadv_create_driver_qp, "EFA_1.0");

	if (!stock)
		return NULL;
	hooks_expect_qp(pd->context);
	return hooks_adopt_qp(pd->context, stock(pd, attr, driver_qp_type), NULL);
}

EXPORTED struct ibv_qp *efadv_create_qp_ex(struct ibv_context *context,
					   struct ibv_qp_init_attr_ex *attr_ex,
					   struct efadv_qp_init_attr *efa_attr, uint32_t inlen)
{
	__auto_type stock = STOCK(LIBEFA, efadv_create_qp_ex, "EFA_1.1");

	if (!stock)
		return NULL;
	hooks_expect_qp(context);
	return hooks_adopt_qp(context, stock(context, attr_ex, efa_attr, inlen), attr_ex);
}

EXPORTED struct ibv_cq_ex *efadv_create_cq(struct ibv_context *context,
					   struct ibv_cq_init_attr_ex *attr_ex,
					   struct efadv_cq_init_attr *efa_attr, uint32_t inlen)
{
	__auto_type stock = STOCK(LIBEFA, efadv_create_cq, "EFA_1.2");

	return stock ? hooks_adopt_cq(stock(context, attr_ex, efa_attr, inlen)) : NULL;
}

EXPORTED int efadv_query_qp_wqs(struct ibv_qp *qp, struct efadv_wq_attr *sq_attr,
				struct efadv_wq_attr *rq_attr, uint32_t inlen)
{
	__auto_type stock = STOCK(LIBEFA, efadv_query_qp_wqs, "EFA_1.4");
	int status = stock ? stock(qp, sq_attr, rq_attr, inlen) : EOPNOTSUPP;

	if (status == 0 && has_doorbell_calls())
		verbsim_qp_exposed(qp->handle);
	return status;
}

EXPORTED int efadv_query_cq(struct ibv_cq *cq, struct efadv_cq_attr *attr, uint32_t inlen)
{
	__auto_type stock = STOCK(LIBEFA, efadv_query_cq, "EFA_1.4");
	int status = stock ? stock(cq, attr, inlen) : EOPNOTSUPP;

	if (status == 0 && has_doorbell_calls())
		verbsim_cq_exposed(cq->handle);
	return status;
}
