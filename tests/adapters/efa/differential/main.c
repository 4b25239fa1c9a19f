/* Writes the transcript of many sessions to the file that its argument names. */
#include "adapters/efa/differential/session.h"

enum {
	SEEDS = 150,
	CREATIONS = 12,
	STEPS = 60,
};

static void change_state(struct session *session)
{
	enum ibv_qp_state next = session->qp->state == IBV_QPS_RTS ? IBV_QPS_SQD : IBV_QPS_RTS;

	if (makes_mistake(session))
		next = IBV_QPS_ERR;
	RECORD(session, "modify_qp %d to %d", qp_move(session->qp, next), next);
}

static void take_step(struct session *session)
{
	static void (*const steps[])(struct session *) = {
		post_send_list,    post_wr_batch,     post_wr_batch,
		post_wr_batch,     post_recv_list,    change_state,
		complete_and_poll, complete_and_poll, complete_and_poll,
	};

	steps[draw_up_to(session, ARRAY_SIZE(steps) - 1)](session);
	fetch_and_record(session);
}

static void run_session(FILE *transcript, unsigned seed)
{
	struct session session = { transcript, { seed }, .end = EFA_END(.has_channel = true) };

	RECORD(&session, "seed %u", seed);
	end_aim(session.end, session.end->own);
	end_destroy_qp(session.end);
	pattern_fill(session.end->memory, 4096, seed);

	session.dma_buf = dma_buf_create(0, (size_t)4096 * CQE_SIZE);
	session.mistake_rate = 0.06;
	for (int i = 0; i < CREATIONS; i++) {
		try_depth_verbs(&session);
		try_any_cq(&session);
		try_any_comp_cntr(&session);
		try_any_qp(&session);
	}
	create_usable_qp(&session);
	session.mistake_rate = seed % 2 ? 0.002 : 0.03;
	for (int i = 0; i < STEPS; i++)
		take_step(&session);
	suite_tidy(NULL);
}

int main(int argc, char **argv)
{
	FILE *transcript = argc == 2 ? fopen(argv[1], "we") : NULL;

	suite_abort_on_failure();
	if (!transcript || provider_confirm(NULL))
		return 1;
	for (unsigned seed = 0; seed < SEEDS; seed++)
		run_session(transcript, seed);
	return fclose(transcript) != 0;
}
