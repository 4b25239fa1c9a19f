/*
 * Usage: idle_queues MORE_QPS
 *
 * Leaves QPs in known states, for `verbsim stats` to find. After each step it prints a line, and
 * sleeps until it has read one.
 *
 *   stuck     One QP, its own peer, has 3 sends that wait for receives. Another has 5 receives, and
 *             MORE_QPS are in RESET.
 *   freed     The sends are complete, the second QP is in error, and the rest are destroyed.
 */
#include <stdio.h>
#include <stdlib.h>

#include "support/fixture.h"

enum {
	QUEUE_DEPTH = 16,
	SENDS = 3,
	RECEIVES = 5,
	MESSAGE_SIZE = 100,
	RNR_TIMER = 20, /* 10 ms */
};

static struct end *end_beside(const struct end *first)
{
	return END(.beside = first, .shares_cqs = true, .depth = QUEUE_DEPTH);
}

/* Each has two SGEs, and must still count as one. */
static void post_receives(const struct end *end, unsigned count)
{
	const struct ibv_sge whole = sge_at(end, 0, MESSAGE_SIZE);
	struct ibv_recv_wr wr = { .sg_list = (struct ibv_sge[]){ whole, whole }, .num_sge = 2 };
	struct ibv_recv_wr *refused;

	while (count--)
		assert_int_equal(ibv_post_recv(end->qp, &wr, &refused), 0);
}

static void pause_after(const char *step)
{
	puts(step);
	fflush(stdout);
	if (getchar() == EOF)
		exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
	size_t more_count = argc > 1 ? strtoul(argv[1], NULL, 0) : 0;
	struct ibv_qp **more = suite_alloc((more_count + 1) * sizeof(struct ibv_qp *));
	struct end *sender = END(.has_one_cq = true, .depth = QUEUE_DEPTH);
	struct end *receiver = end_beside(sender);

	suite_abort_on_failure();
	for (size_t i = 0; i < more_count; i++)
		more[i] = end_beside(sender)->qp;
	sender->attr.min_rnr_timer = RNR_TIMER;
	end_connect(sender, sender->own);
	end_advance(receiver, IBV_QPS_INIT);
	for (unsigned i = 0; i < SENDS; i++)
		POST(sender, IBV_WR_SEND, .length = MESSAGE_SIZE);
	post_receives(receiver, RECEIVES);
	pause_after("stuck");

	post_receives(sender, SENDS);
	for (unsigned i = 0; i < 2 * SENDS; i++)
		cq_next_success(sender->send_cq);
	assert_int_equal(qp_move(receiver->qp, IBV_QPS_ERR), 0);
	for (size_t i = 0; i < more_count; i++)
		assert_int_equal(ibv_destroy_qp(more[i]), 0);
	pause_after("freed");
	return EXIT_SUCCESS;
}
