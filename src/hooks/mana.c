/* The hook on MANA's direct verb that exposes rings and the doorbell page. */
#include <infiniband/manadv.h>

#include "hooks/stock.h"
#include "verbs/doorbell_calls.h"

EXPORTED int manadv_init_obj(struct manadv_obj *obj, uint64_t obj_type)
{
	__auto_type stock = STOCK("libmana.so.1", manadv_init_obj, "MANA_1.0");
	int status = stock ? stock(obj, obj_type) : EOPNOTSUPP;

	if (status != 0 || !has_doorbell_calls())
		return status;
	if (obj_type & MANADV_OBJ_QP)
		verbsim_qp_exposed(obj->qp.in->handle);
	if (obj_type & MANADV_OBJ_CQ)
		verbsim_cq_exposed(obj->cq.in->handle);
	return 0;
}
