/*
 * Each queue can be as deep as the adapter reports, holds that many messages and refuses one more.
 * A deeper one cannot be made. The QP sends to itself, and each message is its own number.
 */
#include <infiniband/efadv.h>

#include "support/fixture.h"

enum {
	SHALLOW = 32,
	/* MANA limits a queue's bytes, so its depth binds only with the longest WQEs. */
	MANA_LONGEST_SEND_SGES = 29,
};

struct loop {
	struct ibv_context *context;
	struct ibv_device_attr limits;
	struct ibv_qp_cap deepest;
	struct end *end;
	uint32_t count; /* of messages: the memory has each one's source, then each one's target */
};

static struct loop loop_open(void)
{
	struct loop loop = { .context = adapter_open(0) };
	const struct ibv_device_attr *limits = &loop.limits;
	struct efadv_device_attr efa;

	assert_int_equal(ibv_query_device(loop.context, &loop.limits), 0);
	loop.deepest = (struct ibv_qp_cap){ limits->max_qp_wr, limits->max_qp_wr, limits->max_sge,
					    limits->max_sge, 0 };
	if (adapter_is("mana"))
		loop.deepest.max_send_sge = MANA_LONGEST_SEND_SGES;
	/* roce's deepest queues would take gigabytes, so only as much as a CQ holds is filled. */
	if (adapter_is("roce"))
		loop.deepest.max_send_wr = loop.deepest.max_recv_wr = limits->max_cqe;
	if (adapter_is("efa")) {
		assert_int_equal(efadv_query_device(loop.context, &efa, sizeof(efa)), 0);
		/* The receive queue's limit counts SGEs. */
		loop.deepest =
			(struct ibv_qp_cap){ efa.max_sq_wr, efa.max_rq_wr, efa.max_sq_sge, 1, 0 };
	}
	return loop;
}

static struct ibv_cq *make_cq(const struct loop *loop, uint32_t depth)
{
	return ibv_create_cq(loop->context, (int)depth, NULL, NULL, 0);
}

static uint64_t *word_at(const struct loop *loop, uint32_t index)
{
	return (uint64_t *)loop->end->memory + index;
}

static void loop_prepare(struct loop *loop, uint32_t count)
{
	struct end queues = { .context = loop->context,
			      .send_cq = make_cq(loop, loop->deepest.max_send_wr),
			      .recv_cq = make_cq(loop, count) };

	assert_true(queues.send_cq && queues.recv_cq);
	loop->count = count;
	loop->end =
		end_prepare((struct end_options){ .beside = &queues,
						  .shares_cqs = true,
						  .memory_size = 2 * sizeof(uint64_t) * count });
	for (uint32_t i = 0; i < count; i++)
		*word_at(loop, i) = ~(uint64_t)i;
}

static struct ibv_qp *make_qp(const struct loop *loop, struct ibv_qp_cap cap)
{
	struct ibv_qp_init_attr attr = { .qp_type = reliable_qp_type(traits()),
					 .send_cq = loop->end->send_cq,
					 .recv_cq = loop->end->recv_cq,
					 .cap = cap };

	return qp_create(loop->end->pd, &attr);
}

static void loop_connect(struct loop *loop, struct ibv_qp *qp)
{
	end_set_qp(loop->end, qp);
	end_connect(loop->end, loop->end->own);
}

static int post_send(struct loop *loop, uint32_t index)
{
	return TRY_POST(loop->end, IBV_WR_SEND, .offset = index * sizeof(uint64_t),
			.length = sizeof(uint64_t));
}

static int post_receive(struct loop *loop, uint32_t index)
{
	return TRY_RECEIVE(loop->end, .id = index,
			   .offset = (loop->count + index) * sizeof(uint64_t),
			   .length = sizeof(uint64_t));
}

static void post_each(struct loop *loop, int (*post)(struct loop *, uint32_t), uint32_t first,
		      uint32_t count)
{
	for (uint32_t i = first; i < first + count; i++)
		assert_int_equal(post(loop, i), 0);
}

static void await_sends(struct loop *loop, uint32_t count)
{
	while (count--)
		cq_next_success(loop->end->send_cq);
}

static void send_all(struct loop *loop, bool posts_receives)
{
	for (uint32_t first = 0; first < loop->count; first += SHALLOW) {
		uint32_t batch = MIN_OF(loop->count - first, SHALLOW);

		post_each(loop, post_receive, first, posts_receives ? batch : 0);
		post_each(loop, post_send, first, batch);
		await_sends(loop, batch);
	}
}

/* SRD keeps no order, so each message that has arrived is cleared among the sources. */
static void assert_all_received(struct loop *loop)
{
	for (uint32_t i = 0; i < loop->count; i++) {
		struct ibv_wc wc = cq_next_success(loop->end->recv_cq);
		uint64_t sent = ~*word_at(loop, loop->count + i);

		assert_int_equal(wc.wr_id, i);
		assert_true(sent == i || !adapter_has(HAS_RC));
		assert_true(sent < loop->count && *word_at(loop, sent));
		*word_at(loop, sent) = 0;
	}
	assert_cq_stays_empty(loop->end->recv_cq);
}

/* Sends stay in their queue until there are receives. */
TEST_CASE(send_queue)
{
	struct loop loop = loop_open();
	struct ibv_qp_cap cap = loop.deepest;

	loop_prepare(&loop, cap.max_send_wr);
	loop_connect(&loop, make_qp(&loop, cap));
	post_each(&loop, post_send, 0, loop.count);
	assert_int_equal(post_send(&loop, 0), ENOMEM);
	post_each(&loop, post_receive, 0, loop.count);
	await_sends(&loop, loop.count);
	assert_all_received(&loop);

	if (adapter_is("roce")) {
		cap = (struct ibv_qp_cap){ loop.limits.max_qp_wr, 1, 1, 1, 0 };
		assert_non_null(make_qp(&loop, cap));
	}
	cap.max_send_wr++;
	assert_refused(make_qp(&loop, cap), EINVAL);
}

static void fill_and_drain_receives(struct loop *loop)
{
	post_each(loop, post_receive, 0, loop->count);
	assert_int_equal(post_receive(loop, 0), ENOMEM);
	send_all(loop, false);
	assert_all_received(loop);
}

TEST_CASE(receive_queue)
{
	struct loop loop = loop_open();
	struct ibv_qp_cap cap = loop.deepest;

	loop_prepare(&loop, cap.max_recv_wr);
	loop_connect(&loop, make_qp(&loop, cap));
	fill_and_drain_receives(&loop);

	if (adapter_is("roce")) {
		cap = (struct ibv_qp_cap){ 1, loop.limits.max_qp_wr, 1, 1, 0 };
		assert_non_null(make_qp(&loop, cap));
	}
	cap.max_recv_wr++;
	assert_refused(make_qp(&loop, cap), EINVAL);
}

TEST_CASE(completion_queue)
{
	struct loop loop = loop_open();

	loop_prepare(&loop, loop.limits.max_cqe);
	/* A provider may free a receive's slot only when its completion is polled. */
	loop_connect(&loop, make_qp(&loop, (struct ibv_qp_cap){ SHALLOW, loop.deepest.max_recv_wr,
								1, 1, 0 }));
	send_all(&loop, true);
	assert_all_received(&loop);

	/* Linux holds only MANA's Ethernet CQs to max_cqe. */
	if (adapter_is("mana"))
		assert_non_null(make_cq(&loop, loop.count + 1));
	else
		assert_refused(make_cq(&loop, loop.count + 1), EINVAL);
}

TEST_CASE_IF(adapter_has(HAS_SRQ), shared_receive_queue)
{
	struct loop loop = loop_open();
	struct ibv_srq_init_attr shared = { .attr = { loop.limits.max_srq_wr, 1, 0 } };
	struct ibv_qp_init_attr attr = { .qp_type = IBV_QPT_RC, .cap = { SHALLOW, 0, 1, 0, 0 } };

	if (adapter_is("roce"))
		shared.attr.max_wr = loop.deepest.max_recv_wr;
	loop_prepare(&loop, shared.attr.max_wr);
	attr.srq = ibv_create_srq(loop.end->pd, &shared);
	assert_non_null(attr.srq);
	attr.send_cq = loop.end->send_cq;
	attr.recv_cq = loop.end->recv_cq;
	loop_connect(&loop, ibv_create_qp(loop.end->pd, &attr));
	fill_and_drain_receives(&loop);

	shared.attr.max_wr = loop.limits.max_srq_wr;
	assert_non_null(ibv_create_srq(loop.end->pd, &shared));
	shared.attr.max_wr = loop.limits.max_srq_wr + 1;
	assert_refused(ibv_create_srq(loop.end->pd, &shared), EINVAL);
}
