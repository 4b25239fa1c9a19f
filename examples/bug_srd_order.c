/*
 * BUG: it takes the nth message to arrive for the nth that was sent. SRD keeps no order, though an
 * idle network seldom shows it. Run it on EFA, with `--fault reorder=30%`.
 */
#include "bug_example.h"
#include "efa_example.h"

enum {
	PIECE = 1024,
	LENGTH = DEPTH * PIECE,
};

static void post_pieces(struct ibv_qp *qp, struct ibv_ah *ah, const struct ibv_mr *source,
			const struct ibv_mr *inbox)
{
	struct ibv_qp_ex *sender = ibv_qp_to_qp_ex(qp);

	for (size_t i = 0; i < DEPTH; i++) {
		struct ibv_sge sge = { (uintptr_t)inbox->addr + i * PIECE, PIECE, inbox->lkey };
		struct ibv_recv_wr wr = { .wr_id = i, .sg_list = &sge, .num_sge = 1 };
		struct ibv_recv_wr *refused;

		CHECK(ibv_post_recv(qp, &wr, &refused) == 0);
	}
	ibv_wr_start(sender);
	for (size_t i = 0; i < DEPTH; i++) {
		ibv_wr_send_imm(sender, htobe32((uint32_t)i));
		ibv_wr_set_sge(sender, source->lkey, (uintptr_t)source->addr + i * PIECE, PIECE);
		ibv_wr_set_ud_addr(sender, ah, qp->qp_num, QKEY);
	}
	CHECK(ibv_wr_complete(sender) == 0);
}

int main(int argc, char **argv)
{
	bool fixed = is_fixed(argc, argv);
	struct adapter adapter = adapter_open(0);
	struct ibv_cq *cq = ibv_create_cq(adapter.context, 4 * DEPTH, NULL, NULL, 0);
	CHECK(cq);
	struct ibv_qp_init_attr_ex attr = srd_attr(&adapter, cq, IBV_QP_EX_WITH_SEND_WITH_IMM);
	struct ibv_qp *qp = srd_create(&attr, 0);
	CHECK(qp);
	struct ibv_mr *source = region_create(adapter.pd, LENGTH, 0);
	struct ibv_mr *inbox = region_create(adapter.pd, LENGTH, IBV_ACCESS_LOCAL_WRITE);
	uint8_t whole[LENGTH];

	fill(source->addr, LENGTH, 1);
	post_pieces(qp, adapter.ah, source, inbox);
	for (int i = 0; i < 2 * DEPTH; i++) {
		struct ibv_wc wc = await_success(cq);

		if (wc.opcode != IBV_WC_RECV)
			continue;
		/* Receives are used in order, so wr_id counts arrivals. The sender counts too. */
		size_t place = fixed ? be32toh(wc.imm_data) : wc.wr_id;
		memcpy(whole + place * PIECE, (char *)inbox->addr + wc.wr_id * PIECE, PIECE);
	}
	if (memcmp(whole, source->addr, LENGTH) != 0)
		errx(EXIT_FAILURE, "the pieces were put together wrongly");
	printf("%d bytes verified\n", LENGTH);

	CHECK(ibv_destroy_qp(qp) == 0 && ibv_destroy_cq(cq) == 0);
	region_destroy(source);
	region_destroy(inbox);
	adapter_close(&adapter);
	return EXIT_SUCCESS;
}
