/* Programs for the script `observed`, which runs each under the checker and reads its statistics.
 */
#include "adapters/efa/support/comp_cntr.h"
#include "adapters/efa/support/producer.h"

/* Writes `count` WQEs before one doorbell, and lets the device see them in between. */
static void ring_after(struct producer *producer, uint32_t count)
{
	struct producer *other = producer_of(EFA_PAIR().near);
	const struct request read = { IBV_WR_RDMA_READ, .length = 8 };

	for (uint32_t i = 0; i < count; i++)
		producer_push(producer, producer_compose(producer, read));
	/* The device looks at all its QPs in turn, so two requests of another take it past this. */
	for (int i = 0; i < 2; i++)
		producer_execute(other, producer_compose(other, read));
	producer_ring(producer);
	for (uint32_t i = 0; i < count; i++)
		assert_int_equal(reader_next(&producer->sends).status, EFA_STATUS_OK);
}

static void ring_batches(uint32_t inline_size, uint32_t excess)
{
	struct producer *producer = producer_of(EFA_PAIR(.inline_size = inline_size).near);

	for (int i = 0; i < 5; i++)
		ring_after(producer, producer->rings.sq.max_batch);
	ring_after(producer, producer->rings.sq.max_batch + excess);
}

TEST_CASE(full_batches)
{
	ring_batches(0, 0);
	ring_batches(80, 0);
}

TEST_CASE(long_narrow_batch)
{
	ring_batches(0, 1);
}

TEST_CASE(long_wide_batch)
{
	ring_batches(80, 1);
}

/* Reuses its send buffer as soon as the counter allows, and only then polls. */
TEST_CASE(counted_sends)
{
	struct end_pair pair = pair_of(EFA_END(.stay_in_reset = true),
				       EFA_END(.recv_cq_memory = dma_buf_create(0, 65536)));
	struct ibv_comp_cntr *cntr = cntr_add(pair.near, COMP_CNTR_OP_SEND);

	end_advance(pair.near, IBV_QPS_RTS);
	for (uint64_t sent = 1; sent <= 3; sent++) {
		RECEIVE(pair.far, .length = 100);
		POST(pair.near, IBV_WR_SEND, .id = sent << 15, .length = 100);
		wait_until(cntr_count(cntr) == sent);
		pattern_fill(pair.near->memory, 100, sent);
		cq_next_success(pair.near->send_cq);
		cq_next_success(pair.far->recv_cq);
	}
}
