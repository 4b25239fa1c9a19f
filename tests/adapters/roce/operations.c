#include "operations.h"

#include <stdlib.h>

#include "util/flush_verb.h"

bool is_lossy(void)
{
	return getenv("TEST_LOSSY");
}

bool is_over_udp(void)
{
	return getenv("TEST_HOSTS");
}

struct end *end_extend(struct end *end)
{
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = end->send_cq,
		.recv_cq = end->recv_cq,
		.cap = { DEPTH, DEPTH, SGES, SGES, 0 },
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = end->pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM |
				  IBV_QP_EX_WITH_SEND_WITH_INV | IBV_QP_EX_WITH_RDMA_WRITE |
				  IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | IBV_QP_EX_WITH_RDMA_READ |
				  IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
				  IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD | IBV_QP_EX_WITH_LOCAL_INV |
				  IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_ATOMIC_WRITE |
				  (provider_since(45) ? QP_EX_WITH_FLUSH : 0),
	};

	end_set_qp(end, ibv_create_qp_ex(end->context, &attr));
	end->cap = attr.cap;
	return end;
}

struct end_pair extended_pair(struct end_options options)
{
	struct end *near = end_extend(end_prepare(options));

	options.adapter = 1;
	return pair_connect((struct end_pair){ near, end_create(options) });
}

struct end_pair pair_beside(struct end_pair pair)
{
	return pair_connect((struct end_pair){ END(.beside = pair.near), END(.beside = pair.far) });
}

struct ibv_qp_ex *batch_start(const struct end *end)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);

	ibv_wr_start(qp);
	qp->wr_id = 0;
	qp->wr_flags = IBV_SEND_SIGNALED;
	return qp;
}

void batch_finish(const struct end *end, enum ibv_wc_opcode opcode)
{
	assert_int_equal(ibv_wr_complete(ibv_qp_to_qp_ex(end->qp)), 0);
	assert_int_equal(cq_next_success(end->send_cq).opcode, opcode);
}

void expect_last_answer(const struct end *requester, enum ibv_wc_status status)
{
	struct ibv_wc wc = cq_next(requester->send_cq);

	if (!is_lossy() || wc.status != IBV_WC_RETRY_EXC_ERR)
		assert_status(wc.status, status);
}

static void expect_refusal(struct end_pair pair, enum ibv_wc_status status,
			   enum ibv_event_type event)
{
	expect_last_answer(pair.near, status);
	assert_ptr_equal(expect_async_event(pair.far->context, event), pair.far->qp);
	assert_int_equal(end_state(pair.near), IBV_QPS_ERR);
	assert_int_equal(end_state(pair.far), IBV_QPS_ERR);
}

void expect_access_error(struct end_pair pair)
{
	expect_refusal(pair, IBV_WC_REM_ACCESS_ERR, IBV_EVENT_QP_ACCESS_ERR);
}

void expect_invalid_request(struct end_pair pair)
{
	expect_refusal(pair, IBV_WC_REM_INV_REQ_ERR, IBV_EVENT_QP_REQ_ERR);
}

void assert_access_denied(struct end_pair pair, struct request request)
{
	struct end_pair further = pair_beside(pair);

	assert_int_equal(request_post(further.near, request), 0);
	expect_access_error(further);
}

void assert_write_lands(const struct end *from, struct request request, const void *target)
{
	static uint64_t seed;

	request.opcode = IBV_WR_RDMA_WRITE;
	pattern_fill(from->memory + request.offset, request.length, ++seed);
	assert_int_equal(request_post(from, request), 0);
	cq_next_success(from->send_cq);
	assert_pattern(target, request.length, seed);
}

struct ibv_mw *window_new(const struct end *end, enum ibv_mw_type type)
{
	struct ibv_mw *mw = ibv_alloc_mw(end->pd, type);

	assert_non_null(mw);
	return mw;
}

struct ibv_mw_bind_info range_of(const struct end *end, size_t offset, size_t length,
				 unsigned rights)
{
	return (struct ibv_mw_bind_info){ end->mr, (uintptr_t)end->memory + offset, length,
					  rights };
}

enum ibv_wc_status window_bind(const struct end *end, struct ibv_mw *mw,
			       struct ibv_mw_bind_info range)
{
	struct ibv_send_wr *wr = BUILD_WR(end, IBV_WR_BIND_MW, .has_no_sge = true);
	struct ibv_mw_bind bind = { .send_flags = IBV_SEND_SIGNALED, .bind_info = range };
	uint32_t old_key = mw->rkey;
	struct ibv_wc wc;

	wr->bind_mw.mw = mw;
	wr->bind_mw.rkey = ibv_inc_rkey(old_key);
	wr->bind_mw.bind_info = range;
	if (mw->type == IBV_MW_TYPE_1) {
		assert_int_equal(ibv_bind_mw(end->qp, mw, &bind), 0);
		assert_int_equal(mw->rkey, wr->bind_mw.rkey);
	} else {
		assert_int_equal(wr_post(end, wr), 0);
	}
	wc = cq_next(end->send_cq);
	if (wc.status == IBV_WC_SUCCESS)
		assert_int_equal(wc.opcode, IBV_WC_BIND_MW);
	mw->rkey = wc.status == IBV_WC_SUCCESS ? wr->bind_mw.rkey : old_key;
	return wc.status;
}

enum ibv_wc_status key_invalidate(const struct end *end, uint32_t key)
{
	struct ibv_send_wr *wr = BUILD_WR(end, IBV_WR_LOCAL_INV, .has_no_sge = true);
	struct ibv_wc wc;

	wr->invalidate_rkey = key;
	assert_int_equal(wr_post(end, wr), 0);
	wc = cq_next(end->send_cq);
	if (wc.status == IBV_WC_SUCCESS)
		assert_int_equal(wc.opcode, IBV_WC_LOCAL_INV);
	return wc.status;
}
