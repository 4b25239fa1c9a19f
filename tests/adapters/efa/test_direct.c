/* Programs that write the rings themselves and never call a verb, as libfabric does by default. */
#include <rdma/ib_user_verbs.h>
#include <unistd.h>

#include "adapters/efa/support/producer.h"
#include "adapters/efa/support/requests.h"

static void assert_executes(struct producer *producer, struct request request)
{
	assert_int_equal(producer_execute(producer, producer_compose(producer, request)).status,
			 EFA_STATUS_OK);
}

TEST_CASE(a_send_and_its_receive_complete_with_no_verb_called)
{
	struct end_pair pair = EFA_PAIR();
	struct producer *sender = producer_of(pair.near);
	struct producer *receiver = producer_of(pair.far);
	struct efa_cqe cqe;

	pattern_fill(pair.near->memory, 5000, 1);
	producer_receive(receiver, BUFFER(.id = 0xbeef, .length = 6000), 2);
	assert_executes(sender, REQUEST(IBV_WR_SEND_WITH_IMM, .id = 0xfeed, .length = 5000,
					.immediate = 7));
	cqe = reader_next(&receiver->receives);
	assert_hex((uint8_t *)&cqe, "efbe 00 0d");
	assert_int_equal(cqe.qp_num, pair.far->own.qpn);
	assert_int_equal(cqe.length, 5000);
	assert_int_equal(cqe.ah, ah_number(pair.far->ah));
	assert_int_equal(cqe.src_qp_num, pair.near->own.qpn);
	assert_int_equal(cqe.immediate, 7);
	assert_pattern(pair.far->memory, 5000, 1);
}

TEST_CASE(receives_that_mark_every_descriptor_first_may_straddle_the_wrap)
{
	struct end_pair pair = EFA_PAIR(.recv_depth = 4, .recv_sges = 3, .cq_depth = 8);
	struct producer *sender = producer_of(pair.near);
	struct producer *receiver = producer_of(pair.far);

	for (uint32_t id = 0; id < 100; id++) {
		pattern_fill(pair.near->memory, 300, id);
		producer_receive(receiver, BUFFER(.id = id, .length = 300), 3);
		assert_executes(sender, REQUEST(IBV_WR_SEND, .id = id, .length = 300));
		assert_int_equal(reader_next(&receiver->receives).req_id, id);
		assert_pattern(pair.far->memory, 300, id);
	}
}

static void assert_unused_bytes_are_ignored(uint32_t inline_size)
{
	struct end_pair pair = EFA_PAIR(.inline_size = inline_size);
	struct producer *producer = producer_of(pair.near);

	pattern_fill(pair.far->memory, 100000, 1);
	assert_executes(producer, REQUEST(IBV_WR_RDMA_READ, .length = 100000));
	assert_executes(producer,
			REQUEST(IBV_WR_RDMA_WRITE, .length = 100000, .remote_offset = MIB));
	assert_pattern(pair.far->memory + MIB, 100000, 1);

	RECEIVE(pair.far, .offset = 2 * MIB, .length = 100);
	assert_executes(producer,
			REQUEST(IBV_WR_SEND, .is_inline = true, .length = inline_size - 1));
	assert_int_equal(cq_next_success(pair.far->recv_cq).byte_len, inline_size - 1);
	assert_pattern(pair.far->memory + 2 * MIB, inline_size - 1, 1);
}

TEST_CASE(junk_in_the_unused_bytes_of_a_wqe_is_ignored)
{
	assert_unused_bytes_are_ignored(32);
	assert_unused_bytes_are_ignored(80);
}

TEST_CASE(an_empty_send_is_inline_and_empty_rdma_has_one_empty_sge)
{
	struct end_pair pair = EFA_PAIR();
	struct producer *producer = producer_of(pair.near);

	RECEIVE(pair.far, .length = 8);
	assert_executes(producer, REQUEST(IBV_WR_SEND, .is_inline = true));
	assert_int_equal(cq_next_success(pair.far->recv_cq).byte_len, 0);
	assert_executes(producer, REQUEST(IBV_WR_RDMA_READ));
	assert_executes(producer, REQUEST(IBV_WR_RDMA_WRITE));
}

TEST_CASE(wqes_wait_for_their_doorbell)
{
	struct end_pair pair = EFA_PAIR();
	struct producer *producer = producer_of(pair.near);
	uint32_t completed = 0;

	for (uint32_t id = 0; id < 16; id++)
		producer_push(producer, producer_compose(producer, REQUEST(IBV_WR_RDMA_READ,
									   .id = id, .length = 8)));
	assert_cq_stays_empty(pair.far->recv_cq);
	assert_false(reader_has_entry(&producer->sends));
	producer_ring(producer);
	for (int i = 0; i < 16; i++)
		completed |= 1U << reader_next(&producer->sends).req_id;
	assert_int_equal(completed, 0xffff);
}

TEST_CASE(wqes_are_fetched_only_in_rts)
{
	struct end_pair pair = pair_of(EFA_END(.stay_in_reset = true), EFA_END());
	struct producer *producer = producer_of(pair.near);
	struct ibv_qp_attr ready = { .qp_state = IBV_QPS_RTS };

	assert_int_equal(qp_to_init(pair.near->qp), 0);
	assert_int_equal(qp_move(pair.near->qp, IBV_QPS_RTR), 0);
	RECEIVE(pair.far, .length = 8);
	producer_push(producer, producer_compose(producer, REQUEST(IBV_WR_SEND, .length = 8)));
	producer_ring(producer);
	assert_cq_stays_empty(pair.far->recv_cq);
	assert_int_equal(ibv_modify_qp(pair.near->qp, &ready, IBV_QP_STATE | IBV_QP_SQ_PSN), 0);
	assert_int_equal(reader_next(&producer->sends).status, EFA_STATUS_OK);
}

TEST_CASE(a_doorbell_is_heard_after_a_long_silence)
{
	struct end *end = EFA_END();
	struct producer *producer = producer_of(end);
	struct peer *peer = peer_meet(peer_fork(), end);
	struct request read = { IBV_WR_RDMA_READ, .id = 1, .length = MIB };

	peer_fill(peer, read);
	assert_false(becomes_readable(peer->child->socket, 300));
	assert_executes(producer, read);
	assert_pattern(end->memory, read.length, read.id);
}

TEST_CASE(a_store_to_the_cq_doorbell_arms_it)
{
	struct end_pair pair = EFA_PAIR(.has_channel = true);
	struct producer *receiver = producer_of(pair.far);
	struct ib_uverbs_comp_event_desc event;

	for (int round = 0; round < 6; round++) {
		producer_receive(receiver, BUFFER(.length = 8), 1);
		reader_arm(&receiver->receives);
		POST(pair.near, IBV_WR_SEND, .length = 8);
		assert_true(becomes_readable(pair.far->channel->fd, WAIT_LIMIT_MS));
		assert_int_equal(read(pair.far->channel->fd, &event, sizeof(event)), sizeof(event));
		assert_int_equal(event.cq_handle, (uintptr_t)pair.far->recv_cq);
		ibv_ack_cq_events(pair.far->recv_cq, 1);
		receiver->receives.events++;
		assert_int_equal(reader_next(&receiver->receives).status, EFA_STATUS_OK);
	}
}

TEST_CASE(a_full_cq_is_overwritten)
{
	struct end_pair pair = pair_of(EFA_END(), EFA_END(.cq_depth = 4));
	struct producer *receiver = producer_of(pair.far);

	for (uint32_t id = 0; id < 5; id++) {
		producer_receive(receiver, BUFFER(.id = id, .length = 8), 1);
		POST(pair.near, IBV_WR_SEND, .length = 8);
		cq_next_success(pair.near->send_cq);
	}
	receiver->receives.consumed = 4;
	assert_int_equal(reader_next(&receiver->receives).req_id, 4);
	assert_int_equal(qp_query(pair.far->qp, IBV_QP_STATE).qp_state, IBV_QPS_RTS);
}
