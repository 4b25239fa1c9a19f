/*
 * The record of a send request, kept from when the device fetches it until the program could know
 * that it is done. A model finishes far sooner than hardware, so a buffer that changes after the
 * model has finished, but before the poll, also counts as changed too early.
 */
#pragma once

#include "check/queues.h"
#include "check/work.h"

struct request {
	struct list link; /* in its QP's list, and later in the list of finished requests */
	struct list in_process;
	struct check_qp *qp;
	struct check_request work; /* its buffers are `sges` */
	uint64_t number;
	struct check_posted_send post; /* all zero if the post bypassed the wrappers */
	bool has_post_info;
	bool is_finished;
	bool is_repeated;    /* another write has the same source and target */
	bool may_have_reply; /* a message, perhaps the peer's reply, came before the ACK */
	bool has_finding;    /* a finding names it, so its consequences are not reported */
	uint64_t digest;
	uint64_t writes_before;
	/* An MR that the request uses, if it was deregistered before the completion was polled. */
	uint32_t deregistered_key;
	const struct stack *deregistration_site;
	struct ib_sge sges[];
};

/* Starts a finding: "efa_0 QP 1 (0x1), request 3 (wr_id ...): ". */
void request_describe(const struct request *request, struct finding *finding);

/* The access that the request's local buffers must allow. */
static inline uint32_t request_rights(const struct request *request)
{
	return request->work.operation >= IB_READ ? IB_ACCESS_LOCAL_WRITE : IB_ACCESS_LOCAL_READ;
}

/* outcomes.c */
void request_explain_failure(const struct request *request, enum check_outcome outcome);

void requests_on_mr_deregistered(const void *adapter, uint32_t key, const struct stack *site);

/*
 * Starts the finding with a request that uses that byte, if any, and sets `has_finding` on all
 * such.
 */
void requests_describe_unmapped(uintptr_t address, struct finding *finding);

void requests_drop(struct check_qp *qp);
void requests_forget_all(void);
