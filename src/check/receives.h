/* The record of a receive, kept from its post until the device takes the receive after it. */
#pragma once

#include "check/queues.h"

struct receive {
	struct list link;
	const struct check_qp *queue;
	uint64_t wr_id;
	const struct stack *site;
	bool has_post_info;
	uint32_t span; /* in the trace */
	struct ib_sge_list buffers;
	struct posted_range {
		struct iovec bytes; /* empty unless it is in the tree of posted buffers */
		const struct receive *receive;
	} ranges[]; /* one for each SGE; the SGEs themselves follow */
};

/* Starts a finding: "efa_0 QP 1 (0x1), receive (wr_id ...): ". */
void receive_describe(const struct receive *receive, struct finding *finding);

void receives_drop(struct check_qp *qp);
void receives_forget_all(void);
