/*
 * Explains why a request failed, at the initiator and at the target.
 *
 * A target may withhold a key or an access right on purpose, so at the target such a refusal is
 * only a note. Other refusals are a mistake, but neither end can tell whose. So each end leaves a
 * mark (marks.h) in its run. An end that finds the other's mark knows that both are in this run,
 * and reports an error. Otherwise it reports a note.
 */
#include <inttypes.h>
#include <stdio.h>

#include "check/ends.h"
#include "check/marks.h"
#include "check/receives.h"
#include "check/requests.h"
#include "util/bits.h"

static const struct outcome_row {
	enum rule rule;
	bool involves_both_ends;
	const char *at_initiator;
	const char *at_target;
} rows[CHECK_OUTCOME_COUNT] = {
	[CHECK_FLUSHED] = { RULE_FLUSHED, false, "it was flushed", NULL },
	[CHECK_INJECTED] = { RULE_INJECTED, false, "it was made to fail", NULL },
	[CHECK_BAD_BUFFER] = { RULE_UNKNOWN_KEY, false, "a key does not give its buffer",
			       "a key does not give its buffer" },
	[CHECK_BAD_LENGTH] = { RULE_BAD_LENGTH, false, "the adapter takes nothing that long",
			       NULL },
	[CHECK_BAD_REQUEST] = { RULE_BAD_REQUEST, false,
				"it is malformed, or of a kind that this QP lacks",
				"the next receive is malformed" },
	[CHECK_BAD_AH] = { RULE_BAD_AH, false, "its AH is gone, or of another PD", NULL },
	[CHECK_BAD_BIND] = { RULE_BAD_BIND, false, "the window cannot be bound so", NULL },
	[CHECK_BAD_INVALIDATION] = { RULE_BAD_INVALIDATION, false, "its key cannot be invalidated",
				     "it is a send with invalidate" },
	[CHECK_BAD_ATOMIC] = { RULE_BAD_ATOMIC, false, "it is not of 8 bytes", NULL },
	[CHECK_INLINE_RESPONSE] = { RULE_INLINE_RESPONSE, false, "it is inline", NULL },
	[CHECK_REMOTE_ACCESS] = { RULE_REMOTE_ACCESS, true, "the peer denied access",
				  "its rkey does not give that memory" },
	[CHECK_REMOTE_INVALID] = { RULE_REMOTE_INVALID, true, "the peer refused it as invalid",
				   "it is invalid here" },
	[CHECK_RECEIVE_TOO_SHORT] = { RULE_RECEIVE_TOO_SHORT, true,
				      "the peer's receive is too short",
				      "its receive is too short" },
	[CHECK_MISSING_AH] = { RULE_MISSING_AH, true,
			       "the peer has no address handle for this adapter",
			       "this PD has no address handle for its sender" },
	[CHECK_FEATURE_MISMATCH] = { RULE_FEATURE_MISMATCH, true, "the peer is not set up for it",
				     "this end is not set up for it" },
	[CHECK_NO_SUCH_QP] = { RULE_NO_SUCH_QP, false, "no QP at the peer would take it",
			       "it is not for this QP" },
	[CHECK_NO_RECEIVE] = { RULE_NO_RECEIVE, false,
			       "the peer had no receive posted, and rnr_retry ran out",
			       "no receive was posted" },
	[CHECK_INCOMPLETE] = { RULE_INCOMPLETE, false, NULL, "some of its packets are missing" },
	[CHECK_PEER_FAILED] = { RULE_PEER_FAILED, false, "the peer could not carry it out", NULL },
	[CHECK_PEER_SILENT] = { RULE_PEER_SILENT, false,
				"the peer did not answer, and the retries ran out",
				"its data stopped coming" },
};

struct ends {
	uint32_t initiator_qpn;
	uint32_t target_qpn;
};

/* Each end makes its mark before looking for the other's, so at least one end finds both. */
static bool run_has_both(struct ends ends, bool is_target)
{
	char names[2][48];

	for (unsigned end = 0; end < 2; end++)
		(void)snprintf(names[end], sizeof(names[end]), "refusal.%u.%u.%u",
			       ends.initiator_qpn, ends.target_qpn, end);
	mark_make(names[is_target]);
	return mark_exists(names[!is_target]);
}

static bool is_atomic(enum ib_operation operation)
{
	return operation >= IB_COMPARE_SWAP && operation <= IB_ATOMIC_WRITE;
}

/* What a request needs in the qp_access_flags of its peer. */
static uint32_t remote_rights(enum ib_operation operation)
{
	if (operation == IB_WRITE || operation == IB_WRITE_WITH_IMM)
		return IBV_ACCESS_REMOTE_WRITE;
	if (operation == IB_READ)
		return IBV_ACCESS_REMOTE_READ;
	return operation == IB_COMPARE_SWAP || operation == IB_FETCH_ADD ? IBV_ACCESS_REMOTE_ATOMIC
									 : 0;
}

void request_explain_failure(const struct request *request, enum check_outcome outcome)
{
	const struct check_request *work = &request->work;
	const struct check_qp *qp = request->qp;
	bool is_rdma = work->operation >= IB_WRITE;
	struct finding finding = { 0 };
	const struct outcome_row *row;

	/* A send names no memory at the peer, so the fault is in the peer's receive. */
	if (outcome == CHECK_REMOTE_ACCESS && !is_rdma)
		outcome = CHECK_PEER_FAILED;
	if (work->reason && outcome != CHECK_FLUSHED)
		outcome = work->known_outcome;
	if (work->is_made_to_fail && outcome != CHECK_FLUSHED)
		outcome = CHECK_INJECTED;
	row = &rows[outcome];
	finding.rule = row->rule;
	finding.is_only_a_note = row->involves_both_ends &&
				 !run_has_both((struct ends){ qp->qpn, work->peer_qpn }, false);
	request_describe(request, &finding);
	if (work->reason && outcome == work->known_outcome)
		finding_add(&finding, "%s", work->reason);
	else if (outcome != CHECK_BAD_BUFFER ||
		 !mrs_find_bad_sge(qp->domain, work->buffers, request_rights(request), &finding))
		finding_add(&finding, "%s", row->at_initiator);
	if (outcome >= CHECK_REMOTE_ACCESS) {
		finding_add(&finding, "; it went to ");
		ends_name_peer(qp, work->peer_qpn, &finding);
	}
	if (outcome >= CHECK_REMOTE_ACCESS && is_rdma)
		finding_add(&finding, ", address %#" PRIx64 ", rkey %#x", work->remote_address,
			    work->rkey);
	if (outcome == CHECK_PEER_SILENT)
		ends_explain_silence(qp, &finding);
	if (outcome == CHECK_REMOTE_INVALID)
		ends_explain_refusal(qp, remote_rights(work->operation), &finding);
	if (outcome == CHECK_REMOTE_INVALID && is_atomic(work->operation) &&
	    work->remote_address % sizeof(uint64_t)) {
		finding.rule = RULE_BAD_ATOMIC;
		finding.is_only_a_note = false;
	}
	finding_report(&finding);
}

static void explain_attributes(const struct check_qp *qp, struct finding *finding)
{
	static const struct {
		uint32_t flag;
		const char *name;
	} rights[] = {
		{ IBV_ACCESS_REMOTE_WRITE, "IBV_ACCESS_REMOTE_WRITE" },
		{ IBV_ACCESS_REMOTE_READ, "IBV_ACCESS_REMOTE_READ" },
		{ IBV_ACCESS_REMOTE_ATOMIC, "IBV_ACCESS_REMOTE_ATOMIC" },
	};
	const char *separator = ", and its qp_access_flags lack ";

	finding_add(finding, ": this QP has a path MTU of %u and max_dest_rd_atomic %u",
		    128U << qp->settings.path_mtu, qp->settings.max_dest_rd_atomic);
	for (size_t i = 0; i < ARRAY_SIZE(rights); i++) {
		if (qp->settings.access & rights[i].flag)
			continue;
		finding_add(finding, "%s%s", separator, rights[i].name);
		separator = ", ";
	}
}

static void explain_request(const struct check_qp *qp, const struct check_arrival *arrival,
			    struct finding *finding)
{
	const struct check_access *access = arrival->outcome == CHECK_REMOTE_ACCESS
						    ? mrs_take_refusal(qp->domain.pd, qp->qpn)
						    : NULL;

	finding_add(finding, "%s refused a request", qp->name);
	if (arrival->peer_qpn != CHECK_UNKNOWN_QPN)
		finding_add(finding, " from QP %u", arrival->peer_qpn);
	finding_add(finding, ": ");
	if (access && mrs_find_violation(qp->domain.adapter, access, finding))
		return;
	finding_add(finding, "%s", rows[arrival->outcome].at_target);
	if (arrival->outcome != CHECK_REMOTE_INVALID)
		return;
	ends_explain_refusal(qp, 0, finding);
	if (!finding->names_cause)
		explain_attributes(qp, finding);
}

static void explain_receive(const struct receive *receive, const struct check_arrival *arrival,
			    struct finding *finding)
{
	receive_describe(receive, finding);
	if (arrival->outcome == CHECK_BAD_BUFFER) {
		if (!mrs_find_bad_sge(receive->queue->domain, receive->buffers,
				      IB_ACCESS_LOCAL_WRITE, finding))
			finding_add(finding, "%s", rows[CHECK_BAD_BUFFER].at_target);
	} else if (arrival->length) {
		finding_add(finding, "a message from QP %u needs %u bytes", arrival->peer_qpn,
			    arrival->length);
	} else {
		finding_add(finding, "a message from QP %u is longer than that", arrival->peer_qpn);
	}
}

static bool may_be_deliberate(enum rule rule)
{
	return rule == RULE_UNKNOWN_KEY || rule == RULE_STALE_KEY || rule == RULE_MISSING_RIGHT ||
	       rule == RULE_REMOTE_INVALID;
}

void check_arrival_failed(struct check_qp *qp, const struct check_arrival *arrival)
{
	const struct outcome_row *row = &rows[arrival->outcome];
	struct finding finding = { .rule = row->rule };

	if (qp->receive &&
	    (arrival->outcome == CHECK_BAD_BUFFER || arrival->outcome == CHECK_RECEIVE_TOO_SHORT))
		explain_receive(qp->receive, arrival, &finding);
	else
		explain_request(qp, arrival, &finding);
	if (arrival->detail)
		finding_add(&finding, ": %s", arrival->detail);
	finding.is_only_a_note = row->involves_both_ends &&
				 (may_be_deliberate(finding.rule) ||
				  !run_has_both((struct ends){ arrival->peer_qpn, qp->qpn }, true));
	finding.variant = arrival->variant ? arrival->variant : finding.other_site;
	finding_report(&finding);
}
