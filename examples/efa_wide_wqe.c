/*
 * 128-byte WQEs on EFA. They hold more inline data and make inline RDMA write possible, but only
 * half as many fit in a send queue. The depth verbs say how deep a queue can be before it is made.
 */
#include "efa_example.h"

static int sq_depth(const struct adapter *adapter, uint32_t inline_bytes, uint32_t flags)
{
	struct efadv_sq_depth_attr attr = {
		.flags = flags,
		.max_send_sge = 1,
		.max_rdma_sge = 1,
		.max_inline_data = inline_bytes,
	};
	int depth = efadv_get_max_sq_depth(adapter->context, &attr, sizeof(attr));

	CHECK(depth > 0); /* an error is a negative errno */
	return depth;
}

static int rq_depth(const struct adapter *adapter, uint32_t sges)
{
	struct efadv_rq_depth_attr attr = { .max_recv_sge = sges };
	int depth = efadv_get_max_rq_depth(adapter->context, &attr, sizeof(attr));

	CHECK(depth > 0);
	return depth;
}

static void show_depths(const struct adapter *adapter)
{
	const struct efadv_device_attr *attr = &adapter->attr;

	printf("send queue: %d deep with %u inline bytes, %d deep with %u\n",
	       sq_depth(adapter, attr->inline_buf_size, 0), attr->inline_buf_size,
	       sq_depth(adapter, attr->inline_buf_size_ex, 0), attr->inline_buf_size_ex);
	printf("receive queue: %d deep with 1 SGE, %d deep with %u\n", rq_depth(adapter, 1),
	       rq_depth(adapter, attr->max_rq_sge), attr->max_rq_sge);
}

/* Makes the deepest QP that can write inline. */
static struct ibv_qp *create_wide_qp(const struct adapter *adapter, struct ibv_cq *cq)
{
	struct ibv_qp_init_attr_ex attr = srd_attr(adapter, cq, IBV_QP_EX_WITH_RDMA_WRITE);
	struct efadv_wq_attr sq;
	struct efadv_wq_attr rq;

	attr.cap.max_inline_data = adapter->attr.inline_buf_size_ex;
	attr.cap.max_send_wr =
		sq_depth(adapter, attr.cap.max_inline_data, EFADV_SQ_DEPTH_ATTR_INLINE_WRITE);
	struct ibv_qp *qp = srd_create(&attr, EFADV_QP_FLAGS_INLINE_WRITE);
	CHECK(qp);

	CHECK(efadv_query_qp_wqs(qp, &sq, &rq, sizeof(sq)) == 0);
	printf("made a send queue of %u WQEs, each of %u bytes\n", sq.num_entries, sq.entry_size);

	attr.cap.max_send_wr++;
	CHECK(!srd_create(&attr, EFADV_QP_FLAGS_INLINE_WRITE) && errno == EINVAL);
	return qp;
}

int main(void)
{
	struct adapter adapter = adapter_open(EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE);
	uint16_t length = adapter.attr.inline_buf_size_ex;
	uint8_t message[128];

	/* No capability bit announces them: the larger inline size does. */
	if (length <= adapter.attr.inline_buf_size)
		errx(EXIT_FAILURE, "this needs 128-byte WQEs, and the device has none");
	CHECK(length <= sizeof(message));
	show_depths(&adapter);

	struct ibv_cq *cq = ibv_create_cq(adapter.context, DEPTH, NULL, NULL, 0);
	CHECK(cq);
	struct ibv_qp *writer = create_wide_qp(&adapter, cq);
	struct ibv_qp_init_attr_ex attr = srd_attr(&adapter, cq, 0);
	struct ibv_qp *target = srd_create(&attr, 0);
	CHECK(target);
	struct ibv_mr *sink =
		region_create(adapter.pd, length, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);

	/* The message travels in the WQE, so it needs no registration and is free at once. */
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(writer);
	fill(message, length, 1);
	ibv_wr_start(qp);
	ibv_wr_rdma_write(qp, sink->rkey, (uintptr_t)sink->addr);
	ibv_wr_set_inline_data(qp, message, length);
	ibv_wr_set_ud_addr(qp, adapter.ah, target->qp_num, QKEY);
	CHECK(ibv_wr_complete(qp) == 0);

	CHECK(await_success(cq).opcode == IBV_WC_RDMA_WRITE);
	CHECK(memcmp(sink->addr, message, length) == 0);
	printf("inline write: %u bytes verified\n", length);

	CHECK(ibv_destroy_qp(writer) == 0 && ibv_destroy_qp(target) == 0);
	CHECK(ibv_destroy_cq(cq) == 0);
	region_destroy(sink);
	adapter_close(&adapter);
	return EXIT_SUCCESS;
}
