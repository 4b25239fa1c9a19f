/*
 * Send queue entries, from when the device takes them until the program could know that they are
 * done. A model finishes far sooner than hardware, so a buffer that is touched between then and the
 * poll counts as touched too early.
 */
#pragma once

#include "check/queues.h"
#include "check/work.h"

struct request {
	struct list link; /* on its QP's list, and then among the finished */
	struct list in_process;
	struct check_qp *qp;
	struct check_request work; /* its buffers are `sges` */
	uint64_t number;
	struct announcement post; /* all zero if there was none */
	bool is_announced;
	bool is_finished;
	bool is_repeated; /* another write has the same source and target */
	bool is_answered; /* a message came before the acknowledgement, and may be its reply */
	bool is_blamed;   /* so what follows from that goes unsaid */
	uint64_t digest;
	uint64_t writes_before;
	/* Deregistered after the device had finished, but before the program could know that. */
	uint32_t lost_key;
	const struct stack *loss_site;
	struct ib_sge sges[];
};

/* Starts a finding: "efa_0 QP 1, send #3 (wr_id ...): ". */
void request_describe(const struct request *request, struct finding *finding);

/* What its buffers must allow. */
static inline uint32_t request_rights(const struct request *request)
{
	return request->work.operation >= IB_READ ? IB_ACCESS_LOCAL_WRITE : IB_ACCESS_LOCAL_READ;
}

/* outcomes.c */
void request_explain_failure(const struct request *request, enum check_outcome outcome);

void requests_lose_region(const void *adapter, uint32_t key, const struct stack *site);

/* Starts the finding with a request that uses that byte, if there is one. */
void requests_blame_unmapped(uintptr_t address, struct finding *finding);

void requests_drop(struct check_qp *qp);
void requests_forget_all(void);
