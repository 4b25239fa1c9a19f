/*
 * What the verbs' wrappers know and rings do not carry: wr_ids, flags, call stacks, and when the
 * program saw a completion. A program that bypasses the verbs is still checked, in less detail.
 */
#pragma once

#include "check/queues.h"

/* Call these before the provider gets the request, since the device may start on it at once. */
void check_send_posted(struct check_qp *qp, const struct check_posted_send *posted);
void check_receive_posted(struct check_qp *qp, const struct ibv_recv_wr *wr,
			  const struct stack *site);

/* Undoes the last `count` of those calls, whose requests never reached the queue. */
void check_sends_withdrawn(struct check_qp *qp, unsigned count);
void check_receives_withdrawn(struct check_qp *qp, unsigned count);

/* A poll is about to give the program completions. */
void check_completions_seen(void);

struct check_refused_post {
	const char *verb;
	int error;
	const struct stack *site;
	uint64_t wr_id;
	const struct ibv_sge *sges;
	int sge_count;
	bool is_receive;
	uint32_t rights; /* the access that its buffers need */
	enum ibv_qp_state state;
	bool is_explained; /* check_refusal() already gave a reason, during the post */
};

void check_post_refused(const struct check_qp *qp, const struct check_refused_post *post);

/* Reports why any verb failed. Needs no lock. `format` identifies the reason, to drop repeats. */
void check_refusal(const char *format, const char *reason);
