/*
 * Rings and doorbells that no correct program writes. The device reports an error and goes on
 * working.
 */
#include "adapters/efa/support/producer.h"
#include "util/random.h"

/* Posts a valid request with one field of its WQE overwritten. */
#define assert_corrupted(producer, request, field, value, expected_status)                         \
	do {                                                                                       \
		struct efa_wqe corrupted = producer_compose(producer, request);                    \
		corrupted.field = (value);                                                         \
		assert_int_equal(producer_execute(producer, corrupted).status, expected_status);   \
	} while (0)

static const struct request plain_send = { IBV_WR_SEND, .length = 8 };
static const struct request inline_send = { IBV_WR_SEND, .is_inline = true, .length = 8 };
static const struct request plain_write = { IBV_WR_RDMA_WRITE, .length = 8 };

static void assert_still_works(struct producer *producer)
{
	assert_int_equal(producer_execute(producer, producer_compose(producer, plain_write)).status,
			 EFA_STATUS_OK);
}

TEST_CASE(an_unknown_operation_is_unsupported)
{
	struct producer *producer = producer_of(EFA_PAIR().near);

	for (int opcode = 3; opcode <= EFA_WQE_CTRL1_OP; opcode++)
		assert_corrupted(producer, plain_send, header.ctrl1,
				 EFA_WQE_CTRL1_META_DESC | opcode, EFA_STATUS_LOCAL_UNSUPPORTED_OP);
	assert_still_works(producer);
}

TEST_CASE(rdma_on_a_qp_or_in_a_wqe_with_no_room_for_it_is_unsupported)
{
	struct producer *ud = producer_of(EFA_PAIR(.ud = true).near);
	struct producer *narrow = producer_of(EFA_PAIR().near);
	uint8_t is_inline = EFA_WQE_CTRL1_META_DESC | EFA_WQE_CTRL1_INLINE;

	assert_int_equal(producer_execute(ud, producer_compose(ud, plain_write)).status,
			 EFA_STATUS_LOCAL_UNSUPPORTED_OP);
	assert_corrupted(narrow, plain_write, header.ctrl1, is_inline | EFA_OP_RDMA_WRITE,
			 EFA_STATUS_LOCAL_UNSUPPORTED_OP);
	assert_corrupted(narrow, plain_write, header.ctrl1, is_inline | EFA_OP_RDMA_READ,
			 EFA_STATUS_LOCAL_UNSUPPORTED_OP);
}

TEST_CASE(an_unknown_address_handle_is_invalid)
{
	struct producer *producer = producer_of(EFA_PAIR().near);

	assert_corrupted(producer, plain_send, header.ah, 1000, EFA_STATUS_LOCAL_INVALID_AH);
	assert_corrupted(producer, plain_send, header.ah, 0xffff, EFA_STATUS_LOCAL_INVALID_AH);
	assert_still_works(producer);
}

TEST_CASE(a_length_beyond_the_wqe_is_bad)
{
	struct producer *producer = producer_of(EFA_PAIR().near);

	assert_corrupted(producer, plain_send, header.length, 3, EFA_STATUS_LOCAL_BAD_LENGTH);
	assert_corrupted(producer, plain_write, header.length, 2, EFA_STATUS_LOCAL_BAD_LENGTH);
	assert_corrupted(producer, inline_send, header.length, 33, EFA_STATUS_LOCAL_BAD_LENGTH);
	assert_corrupted(producer, inline_send, header.length, 0xffff, EFA_STATUS_LOCAL_BAD_LENGTH);
	assert_still_works(producer);
}

TEST_CASE(a_range_that_wraps_the_address_space_is_refused)
{
	struct producer *producer = producer_of(EFA_PAIR().near);

	assert_corrupted(producer, plain_send, sges[0].address, UINT64_MAX - 3,
			 EFA_STATUS_LOCAL_INVALID_LKEY);
	assert_corrupted(producer, plain_write, rdma.remote.address, UINT64_MAX - 3,
			 EFA_STATUS_REMOTE_BAD_ADDRESS);
	assert_still_works(producer);
}

/* Mostly valid, so that it gets past the first checks, with a few bytes changed. */
static struct efa_wqe mutant(const struct producer *producer, struct random *random)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_SEND_WITH_IMM,
						      IBV_WR_RDMA_READ, IBV_WR_RDMA_WRITE,
						      IBV_WR_RDMA_WRITE_WITH_IMM };
	struct request request = REQUEST(opcodes[random_below(random, ARRAY_SIZE(opcodes))]);
	struct efa_wqe wqe;

	request.is_inline = random_chance(random, 0.3);
	request.length = random_below(random, request.is_inline ? 81 : 10000);
	wqe = producer_compose(producer, request);
	for (uint64_t changes = 1 + random_below(random, 3); changes; changes--)
		((uint8_t *)&wqe)[random_below(random, EFA_WQE_SIZE_NARROW)] = random_next(random);
	wqe.header.ctrl2 |= EFA_WQE_CTRL2_COMP_REQ;
	return wqe;
}

/* The target has no receive and the sender no retries, so every mutated WQE completes. */
TEST_CASE(every_mutated_wqe_gets_its_completion)
{
	for (uint32_t inline_size = 0; inline_size <= 80; inline_size += 80) {
		struct producer *producer =
			producer_of(EFA_PAIR(.limit_rnr = true, .inline_size = inline_size).near);
		struct random random = { inline_size };
		uint32_t statuses = 0;

		for (int batch = 0; batch < 200; batch++) {
			for (int i = 0; i < 8; i++)
				producer_push(producer, mutant(producer, &random));
			producer_ring(producer);
			for (int i = 0; i < 8; i++)
				statuses |= 1U << reader_next(&producer->sends).status;
		}
		assert_true(__builtin_popcount(statuses) >= 8);
		assert_still_works(producer);
	}
}

TEST_CASE(random_rx_descriptors_write_nothing)
{
	for (uint64_t seed = 0; seed < 20; seed++) {
		struct end_pair pair = EFA_PAIR(.limit_rnr = true);
		struct efadv_wq_attr rq = rings_of(pair.far->qp).rq;

		pattern_fill(pair.near->memory, 8, seed);
		pattern_fill(rq.buffer, (size_t)rq.num_entries * rq.entry_size, seed);
		doorbell_store(rq.doorbell, rq.num_entries);
		for (int i = 0; i < 8; i++) {
			POST(pair.near, IBV_WR_SEND, .length = 8);
			assert_int_not_equal(cq_next(pair.near->send_cq).status, IBV_WC_SUCCESS);
		}
	}
}

TEST_CASE(a_doorbell_beyond_the_sq_puts_the_qp_in_error)
{
	struct end_pair pair = EFA_PAIR();
	struct producer *producer = producer_of(pair.near);

	doorbell_store(producer->rings.sq.doorbell, producer->rings.sq.num_entries + 1);
	assert_int_equal(reader_next(&producer->sends).status, EFA_STATUS_LOCAL_QP_INTERNAL_ERROR);
	assert_int_equal(qp_query(pair.near->qp, IBV_QP_STATE).qp_state, IBV_QPS_ERR);
	pair = EFA_PAIR();
	assert_send_works(pair.near, pair.far);
}

TEST_CASE(a_doorbell_beyond_the_rq_puts_the_qp_in_error)
{
	struct end_pair pair = EFA_PAIR();
	struct producer *producer = producer_of(pair.far);

	doorbell_store(producer->rings.rq.doorbell, producer->rings.rq.num_entries + 1);
	POST(pair.near, IBV_WR_SEND, .length = 8);
	assert_int_not_equal(cq_next(pair.near->send_cq).status, IBV_WC_SUCCESS);
	assert_int_equal(reader_next(&producer->receives).status,
			 EFA_STATUS_LOCAL_QP_INTERNAL_ERROR);
	assert_int_equal(qp_query(pair.far->qp, IBV_QP_STATE).qp_state, IBV_QPS_ERR);
}

TEST_CASE(random_cq_doorbells_lose_no_completion)
{
	struct end_pair pair = EFA_PAIR(.has_channel = true);
	struct producer *producer = producer_of(pair.near);
	struct random random = { 1 };

	for (int i = 0; i < 100; i++) {
		doorbell_store(producer->rings.send_cq.doorbell, random_next(&random));
		assert_still_works(producer);
	}
}
