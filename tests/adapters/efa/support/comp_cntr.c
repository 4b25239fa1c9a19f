#include "adapters/efa/support/comp_cntr.h"

struct ibv_comp_cntr *cntr_try_create(struct ibv_context *context, struct comp_cntr_init_attr attr)
{
	return ibv_create_comp_cntr(context, (void *)&attr);
}

struct ibv_comp_cntr *cntr_try_create_direct(struct ibv_context *context,
					     struct efadv_comp_cntr_init_attr attr)
{
	struct comp_cntr_init_attr core = { 0 };

	return efadv_create_comp_cntr(context, (void *)&core, &attr, sizeof(attr));
}

struct ibv_comp_cntr *cntr_create(struct ibv_context *context)
{
	struct ibv_comp_cntr *cntr = cntr_try_create(context, (struct comp_cntr_init_attr){ 0 });

	assert_non_null(cntr);
	return cntr;
}

int cntr_attach(struct ibv_qp *qp, struct ibv_comp_cntr *cntr, uint32_t op_mask)
{
	struct comp_cntr_attach_attr attr = { .op_mask = op_mask };

	return ibv_qp_attach_comp_cntr(qp, cntr, (void *)&attr);
}

struct ibv_comp_cntr *cntr_add(struct end *end, uint32_t op_mask)
{
	struct ibv_comp_cntr *cntr = cntr_create(end->context);

	assert_int_equal(cntr_attach(end->qp, cntr, op_mask), 0);
	return cntr;
}

uint64_t cntr_count(struct ibv_comp_cntr *cntr)
{
	uint64_t value;

	assert_int_equal(ibv_read_comp_cntr(cntr, &value), 0);
	return value;
}

uint64_t cntr_errors(struct ibv_comp_cntr *cntr)
{
	uint64_t value;

	assert_int_equal(ibv_read_err_comp_cntr(cntr, &value), 0);
	return value;
}

void pair_start(struct end_pair pair)
{
	end_advance(pair.near, IBV_QPS_RTS);
	end_advance(pair.far, IBV_QPS_RTS);
}
