/*
 * What the program asked for, which rings do not carry: ids, flags, call stacks, and when it learnt
 * of a completion. A program that passes the verbs by is still checked, only with less to go on.
 */
#pragma once

#include "check/queues.h"

/* Before the provider has the request, since the device may start on it at once. */
void check_send_announced(struct check_qp *qp, const struct announcement *announcement);
void check_receive_announced(struct check_qp *qp, const struct ibv_recv_wr *wr,
			     const struct stack *site);

/* The newest `count` never reached the queue. */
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
	uint32_t rights; /* that its buffers need */
	enum ibv_qp_state state;
	bool is_explained; /* by check_refusal(), during the call */
};

void check_post_refused(const struct check_qp *qp, const struct check_refused_post *post);

/* Any verb's reason for failing. Needs no lock. `format` tells one reason from another. */
void check_refusal(const char *format, const char *reason);
