/* Requests that are bad at the sender. The verb refuses them, or they fail in a completion. */
#include "conformance/verbs/cases.h"
#include "util/flush_verb.h"

enum {
	BAD_KEY = 0x7fffff01
};

/* `status` is the completion's, on an adapter that does not refuse the request as it is posted. */
static void assert_bad_request(const struct end *end, struct request request,
			       enum ibv_wc_status status)
{
	if (adapter_does(CHECKS_ON_POSTING)) {
		assert_int_equal(request_post(end, request), EINVAL);
		return;
	}
	assert_int_equal(request_post(end, request), 0);
	expect_completion(end->send_cq, request.id, status);
}

static bool offers(enum ibv_qp_type type, enum ibv_wr_opcode opcode)
{
	switch (opcode) {
	case IBV_WR_SEND:
	case IBV_WR_SEND_WITH_IMM:
		return true;
	case IBV_WR_RDMA_WRITE:
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		return type != IBV_QPT_UD;
	case IBV_WR_RDMA_READ:
		return type == IBV_QPT_RC;
	case IBV_WR_SEND_WITH_INV:
		return type == IBV_QPT_RC && adapter_has(HAS_SEND_WITH_INV);
	case IBV_WR_ATOMIC_CMP_AND_SWP:
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		return type == IBV_QPT_RC && adapter_has(HAS_ATOMICS);
	default:
		return false;
	}
}

CASE_IF(!adapter_does(FAILS_OPCODES_LATE), each_type_of_qp_has_its_own_opcodes, ON_EVERY_TYPE)
{
	struct end *near = PAIR().near;

	for (unsigned opcode = 0; opcode < 16; opcode++)
		assert_int_equal(TRY_POST(near, opcode, .length = 8),
				 offers(near->qp->qp_type, opcode) ? 0 : EINVAL);
}

/* Each of these needs more than a plain request has: a window, or ibv_wr_*(). */
static bool is_left_out(unsigned opcode)
{
	return opcode == IBV_WR_BIND_MW || opcode == WR_FLUSH || opcode == IBV_WR_ATOMIC_WRITE;
}

CASE_IF(adapter_does(FAILS_OPCODES_LATE), an_opcode_that_the_qp_lacks_fails_in_its_turn,
	ON_EVERY_TYPE)
{
	for (unsigned opcode = 0; opcode < 16; opcode++) {
		struct end_pair pair;
		struct ibv_wc wc;
		bool has_opcode = offers(default_qp_type, opcode) ||
				  (opcode == IBV_WR_LOCAL_INV && default_qp_type != IBV_QPT_UD);

		if (is_left_out(opcode))
			continue;
		pair = PAIR(.memory_size = 100);
		RECEIVE(pair.far, .length = 100);
		POST(pair.near, opcode, .length = 8);
		wc = cq_next(pair.near->send_cq);
		if (!has_opcode)
			assert_int_equal(wc.status, IBV_WC_LOC_QP_OP_ERR);
		else /* The key to invalidate is no window's. */
			assert_int_equal(wc.status, opcode == IBV_WR_LOCAL_INV ? IBV_WC_MW_BIND_ERR
									       : IBV_WC_SUCCESS);
	}
}

CASE(sends_are_refused_before_rts, ON_EVERY_TYPE)
{
	struct end *end = END();

	end_aim(end, on_absent_host(end->own));
	for (enum ibv_qp_state next = IBV_QPS_INIT; next <= IBV_QPS_RTS; next++) {
		assert_int_equal(TRY_POST(end, IBV_WR_SEND, .length = 1), EINVAL);
		assert_int_equal(end_step(end, next), 0);
	}
	POST(end, IBV_WR_SEND, .length = 1);
}

CASE(every_byte_needs_a_good_key, ON_EVERY_TYPE)
{
	for (size_t i = 0; i < 5; i++) {
		struct end_pair pair = PAIR();
		struct end *near = pair.near;
		struct ibv_mr *foreign =
			ibv_reg_mr(ibv_alloc_pd(near->context), near->memory, 64, 0);
		const struct request requests[] = {
			{ IBV_WR_SEND, .length = 8, .lkey = BAD_KEY },
			{ IBV_WR_SEND, .length = 8, .lkey = foreign->lkey },
			{ IBV_WR_SEND, .length = 8, .offset = MEMORY_SIZE - 7 },
			{ IBV_WR_SEND, .length = 8, .lkey = BAD_KEY,
			  .is_inline = !adapter_has(HAS_INLINE_DATA) },
			{ IBV_WR_RDMA_READ, .length = 8, .lkey = end_register(near, 64, 0)->lkey },
		};

		if (!offers(near->qp->qp_type, requests[i].opcode))
			continue;
		assert_bad_request(near, requests[i], IBV_WC_LOC_PROT_ERR);
		if (adapter_does(CHECKS_ON_POSTING | SURVIVES_ERRORS))
			assert_message_arrives(near, pair.far, 8);
	}
}

CASE(an_empty_sge_needs_no_key, ON_RC)
{
	struct end *near = PAIR().near;

	POST(near, IBV_WR_RDMA_WRITE, .id = 1, .length = 0, .lkey = BAD_KEY);
	expect_completion(near->send_cq, 1, IBV_WC_SUCCESS);
}

CASE_IF(adapter_has(HAS_INLINE_DATA), inline_data_needs_no_key_and_is_copied_at_once, ON_EVERY_TYPE)
{
	struct end_pair pair = PAIR(.inline_size = 32);
	uint32_t before = default_qp_type == IBV_QPT_UD ? GRH_SIZE : 0;

	pattern_fill(pair.near->memory, 32, 1);
	RECEIVE(pair.far, .length = before + 32);
	POST(pair.near, IBV_WR_SEND, .length = 32, .lkey = BAD_KEY, .is_inline = true);
	memset(pair.near->memory, 0, 32);
	cq_next_success(pair.far->recv_cq);
	assert_pattern(pair.far->memory + before, 32, 1);
}

CASE_IF(adapter_has(HAS_ATOMICS), an_atomic_needs_eight_bytes, ON_RC)
{
	const struct request requests[] = { { IBV_WR_ATOMIC_CMP_AND_SWP, .has_no_sge = true },
					    { IBV_WR_ATOMIC_FETCH_AND_ADD, .length = 7 } };

	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		if (adapter_does(CHECKS_ATOMICS_ON_POSTING))
			assert_int_equal(request_post(PAIR().near, requests[i]), EINVAL);
		else
			assert_bad_request(PAIR().near, requests[i], IBV_WC_LOC_LEN_ERR);
	}
}

CASE_IF(adapter_has(HAS_ATOMICS) && adapter_does(CHECKS_ON_POSTING),
	an_atomics_own_buffer_must_be_aligned, ON_RC)
{
	assert_int_equal(
		TRY_POST(PAIR().near, IBV_WR_ATOMIC_FETCH_AND_ADD, .offset = 4, .length = 8),
		EINVAL);
}

CASE_IF(adapter_has(HAS_ATOMICS) && adapter_does(CHECKS_ON_POSTING),
	reads_and_atomics_need_a_read_depth, ON_RC)
{
	struct end_pair pair = UNCONNECTED_PAIR();

	pair.near->attr.max_rd_atomic = 0;
	pair_connect(pair);
	assert_int_equal(TRY_POST(pair.near, IBV_WR_RDMA_READ, .length = 8), EINVAL);
	assert_int_equal(TRY_POST(pair.near, IBV_WR_ATOMIC_FETCH_AND_ADD, .length = 8), EINVAL);
}

CASE(a_datagram_holds_one_mtu, ON_UD)
{
	struct end *near = PAIR().near;
	uint32_t limit = adapter_does(SENDS_DATAGRAMS_BEYOND_MTU)
				 ? near->port.max_msg_sz
				 : mtu_bytes(near->port.active_mtu);

	assert_bad_request(near, REQUEST(IBV_WR_SEND, .length = limit + 1), IBV_WC_LOC_LEN_ERR);
}

CASE(a_datagram_needs_an_ah_of_its_pd, ON_UD)
{
	struct end *near = PAIR().near;

	near->ah = ibv_create_ah(ibv_alloc_pd(near->context), &near->attr.ah_attr);
	assert_bad_request(near, REQUEST(IBV_WR_SEND, .length = 1), IBV_WC_LOC_QP_OP_ERR);
}

/* Stock hfi1verbs cuts a chain this long into several commands. */
CASE(a_chain_stops_at_its_first_bad_request, ON_RC | ON_UC)
{
	enum {
		LENGTH = 30,
		BAD = 20
	};
	struct end *near = PAIR().near;
	struct ibv_send_wr *chain[LENGTH + 1] = { 0 };
	struct ibv_send_wr *bad = NULL;

	for (int i = LENGTH; i-- > 0;) {
		chain[i] = BUILD_WR(near, IBV_WR_RDMA_WRITE, .id = i, .length = 8);
		chain[i]->next = chain[i + 1];
	}
	if (adapter_does(CHECKS_ON_POSTING))
		chain[BAD]->sg_list->lkey = BAD_KEY;
	else if (adapter_does(FAILS_OPCODES_LATE))
		chain[BAD]->opcode = IBV_WR_BIND_MW; /* which can have no SGE */
	else
		chain[BAD]->opcode = IBV_WR_TSO;
	assert_int_equal(ibv_post_send(near->qp, chain[0], &bad), EINVAL);
	assert_ptr_equal(bad, chain[BAD]);
	for (int i = 0; i < BAD; i++)
		expect_completion(near->send_cq, i, IBV_WC_SUCCESS);
	assert_cq_stays_empty(near->send_cq);
}

CASE(full_queues_refuse_more, ON_RC)
{
	struct end_pair pair = PAIR();

	assert_granted(pair.near->cap.max_send_wr, DEPTH);
	assert_granted(pair.near->cap.max_recv_wr, DEPTH);
	for (uint32_t i = 0; i < pair.near->cap.max_send_wr; i++)
		POST(pair.near, IBV_WR_SEND, .id = i, .length = 1);
	for (uint32_t i = 0; i < pair.near->cap.max_recv_wr; i++)
		RECEIVE(pair.near, .length = 1);
	assert_int_equal(TRY_POST(pair.near, IBV_WR_SEND, .length = 1), ENOMEM);
	assert_int_equal(TRY_RECEIVE(pair.near, .length = 1), ENOMEM);
	RECEIVE(pair.far, .length = 1);
	expect_completion(pair.near->send_cq, 0, IBV_WC_SUCCESS);
	POST(pair.near, IBV_WR_SEND, .length = 1);
}

CASE_IF(!adapter_does(IGNORES_MAX_SGE), too_many_sges_are_refused, ON_EVERY_TYPE)
{
	struct end *near = PAIR().near;
	struct ibv_sge *sges =
		suite_alloc((near->cap.max_send_sge + near->cap.max_recv_sge) * sizeof(*sges));
	struct ibv_send_wr *send = BUILD_WR(near, IBV_WR_SEND);
	struct ibv_recv_wr receive = { .sg_list = sges, .num_sge = near->cap.max_recv_sge + 1 };
	struct ibv_recv_wr *bad = NULL;

	send->sg_list = sges;
	send->num_sge = near->cap.max_send_sge + 1;
	assert_int_equal(wr_post(near, send), EINVAL);
	assert_int_equal(ibv_post_recv(near->qp, &receive, &bad), EINVAL);
	assert_ptr_equal(bad, &receive);
}
