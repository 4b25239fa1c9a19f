/* RDMA read on EFA: find its limits, then fetch 4 MiB from a QP that takes no part. */
#include "efa_example.h"

enum {
	LENGTH = 4 << 20
};

static void show_limits(const struct adapter *adapter)
{
	struct ibv_device_attr device;

	CHECK(ibv_query_device(adapter->context, &device) == 0);
	printf("max_rdma_size %u, max_sge_rd %d\n", adapter->attr.max_rdma_size, device.max_sge_rd);
	CHECK(adapter->attr.max_rdma_size >= LENGTH);
}

int main(void)
{
	struct adapter adapter = adapter_open(EFADV_DEVICE_ATTR_CAPS_RDMA_READ);
	show_limits(&adapter);

	struct ibv_cq *cq = ibv_create_cq(adapter.context, DEPTH, NULL, NULL, 0);
	CHECK(cq);
	struct ibv_qp_init_attr_ex attr = srd_attr(&adapter, cq, IBV_QP_EX_WITH_RDMA_READ);
	struct ibv_qp *reader = srd_create(&attr, 0);
	struct ibv_qp *target = srd_create(&attr, 0);
	CHECK(reader && target);

	/* Without the capability, registering for REMOTE_READ fails with EOPNOTSUPP. */
	struct ibv_mr *remote = region_create(adapter.pd, LENGTH, IBV_ACCESS_REMOTE_READ);
	struct ibv_mr *local = region_create(adapter.pd, LENGTH, IBV_ACCESS_LOCAL_WRITE);
	fill(remote->addr, LENGTH, 1);

	/* EFA has RDMA only through ibv_wr_*. SRD has no connections: each request is addressed. */
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(reader);
	ibv_wr_start(qp);
	qp->wr_id = 42;
	ibv_wr_rdma_read(qp, remote->rkey, (uintptr_t)remote->addr);
	ibv_wr_set_sge(qp, local->lkey, (uintptr_t)local->addr, LENGTH);
	ibv_wr_set_ud_addr(qp, adapter.ah, target->qp_num, QKEY);
	CHECK(ibv_wr_complete(qp) == 0);

	/* The completion's opcode is IBV_WC_SEND, so tell reads apart by their wr_id. */
	CHECK(await_success(cq).wr_id == 42);
	CHECK(memcmp(local->addr, remote->addr, LENGTH) == 0);
	printf("read: %d bytes verified\n", LENGTH);

	CHECK(ibv_destroy_qp(reader) == 0 && ibv_destroy_qp(target) == 0);
	CHECK(ibv_destroy_cq(cq) == 0);
	region_destroy(local);
	region_destroy(remote);
	adapter_close(&adapter);
	return EXIT_SUCCESS;
}
