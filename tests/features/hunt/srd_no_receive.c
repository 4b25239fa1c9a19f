/* Sends on SRD with no receive posted, so that it meets RNR without end. */
#include "efa_example.h"

int main(void)
{
	struct adapter adapter = adapter_open(0);
	struct ibv_cq *cq = ibv_create_cq(adapter.context, 2 * DEPTH, NULL, NULL, 0);
	CHECK(cq);
	struct ibv_qp_init_attr_ex attr = srd_attr(&adapter, cq, IBV_QP_EX_WITH_SEND);
	struct ibv_qp *qp = srd_create(&attr, 0);
	CHECK(qp);
	struct ibv_mr *source = region_create(adapter.pd, PAGE, 0);
	struct ibv_qp_ex *sender = ibv_qp_to_qp_ex(qp);

	ibv_wr_start(sender);
	ibv_wr_send(sender);
	ibv_wr_set_sge(sender, source->lkey, (uintptr_t)source->addr, PAGE);
	ibv_wr_set_ud_addr(sender, adapter.ah, qp->qp_num, QKEY);
	CHECK(ibv_wr_complete(sender) == 0);
	await_success(cq);
	return EXIT_SUCCESS;
}
