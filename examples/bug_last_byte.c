/*
 * BUG: it takes a write for complete once its last byte has changed. SRD places the packets of a
 * write in any order. Run it on EFA, under `verbsim hunt`.
 */
#include "bug_example.h"
#include "efa_example.h"

enum {
	LENGTH = 64 * 1024,
	WRITES = 40,
};

static void post_write(struct ibv_qp *qp, struct ibv_ah *ah, const struct ibv_mr *source,
		       const struct ibv_mr *target)
{
	struct ibv_qp_ex *sender = ibv_qp_to_qp_ex(qp);

	ibv_wr_start(sender);
	ibv_wr_rdma_write(sender, target->rkey, (uintptr_t)target->addr);
	ibv_wr_set_sge(sender, source->lkey, (uintptr_t)source->addr, LENGTH);
	ibv_wr_set_ud_addr(sender, ah, qp->qp_num, QKEY);
	CHECK(ibv_wr_complete(sender) == 0);
}

static bool takes_completion(struct ibv_cq *cq)
{
	struct ibv_wc wc;
	int count = ibv_poll_cq(cq, 1, &wc);

	CHECK(count == 0 || (count == 1 && wc.status == IBV_WC_SUCCESS));
	return count;
}

int main(int argc, char **argv)
{
	bool fixed = is_fixed(argc, argv);
	struct adapter adapter = adapter_open(EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE);
	struct ibv_cq *cq = ibv_create_cq(adapter.context, 2 * DEPTH, NULL, NULL, 0);
	CHECK(cq);
	struct ibv_qp_init_attr_ex attr = srd_attr(&adapter, cq, IBV_QP_EX_WITH_RDMA_WRITE);
	struct ibv_qp *qp = srd_create(&attr, 0);
	CHECK(qp);
	struct ibv_mr *source = region_create(adapter.pd, LENGTH, 0);
	struct ibv_mr *target =
		region_create(adapter.pd, LENGTH, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
	const volatile uint8_t *last_byte = (uint8_t *)target->addr + LENGTH - 1;

	for (int i = 1; i <= WRITES; i++) {
		bool has_completed = false; /* a real writer would then send its peer a message */

		memset(source->addr, i, LENGTH);
		post_write(qp, adapter.ah, source, target);
		while (fixed ? !has_completed : *last_byte != i)
			has_completed |= takes_completion(cq);
		if (memcmp(target->addr, source->addr, LENGTH) != 0)
			errx(EXIT_FAILURE, "a part of write %d is missing", i);
		if (!has_completed)
			await_success(cq);
	}
	printf("%d writes verified\n", WRITES);

	CHECK(ibv_destroy_qp(qp) == 0 && ibv_destroy_cq(cq) == 0);
	region_destroy(source);
	region_destroy(target);
	adapter_close(&adapter);
	return EXIT_SUCCESS;
}
