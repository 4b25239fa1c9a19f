#include "check/waits.h"

#include <inttypes.h>
#include <unistd.h>

#include "check/ends.h"
#include "check/requests.h"
#include "observe/trace.h"
#include "util/bits.h"
#include "util/verb_names.h"

void check_cq_polled(struct check_cq *cq, const struct ibv_wc *wcs, unsigned count)
{
	cq->has_missed = false;
	cq->polled += count;
	cq->unpolled = count ? cq->unpolled - MIN_OF(cq->unpolled, count) : 0;
	if (!count && cq->wants_poller) {
		cq->wants_poller = false;
		cq->poller = gettid();
		cq->wait_site = stack_here();
	}
	for (const struct ibv_wc *wc = wcs; wc < wcs + count; wc++) {
		cq->receives_out += wc->status == IBV_WC_SUCCESS && (wc->opcode & IBV_WC_RECV);
		cq->sends_out += wc->status == IBV_WC_SUCCESS && !(wc->opcode & IBV_WC_RECV);
		if (trace_file)
			trace_add((struct trace_record){ .kind = TRACE_POLLED,
							 .value = wc->wr_id,
							 .number = cq->handle,
							 .qpn = TRACE_NO_QP },
				  wc_status_name(wc->status));
	}
}

void check_cq_arming(struct check_cq *cq, bool is_solicited_only)
{
	cq->armed_at_ns = clock_now_ns();
	cq->has_missed = cq->is_wrapped && cq->unpolled && !is_solicited_only;
	cq->has_reported_miss = false;
	cq->wait_site = stack_here();
}

void check_cq_raised_event(struct check_cq *cq)
{
	cq->armed_at_ns = 0;
	cq->has_missed = false;
}

bool waits_has_missed(const struct check_cq *cq, uint64_t now_ns)
{
	return cq->has_missed && now_ns > cq->armed_at_ns + WAIT_LIMIT_NS;
}

void waits_report_missed(struct check_cq *cq, bool is_certain)
{
	struct finding finding = { .rule = RULE_MISSED_COMPLETION,
				   .is_only_a_note = !is_certain,
				   .site = cq->wait_site };

	finding_add(
		&finding,
		"%s CQ %u: the program has waited 2 s for an event, but a completion was already "
		"in the CQ when it was armed, and it has not been polled since",
		cq->adapter_name, cq->handle);
	finding_report(&finding);
	cq->has_missed = false;
	cq->has_reported_miss = true;
}

static bool needs_receive(const struct request *request)
{
	return request->work.operation < IB_WRITE || request->work.operation == IB_WRITE_WITH_IMM;
}

static void report_stall(const struct request *request, bool gets_rnr_naks)
{
	struct finding finding = { .rule = gets_rnr_naks ? RULE_NO_RECEIVE : RULE_PEER_SILENT };

	request_describe(request, &finding);
	finding_add(&finding, "it has waited 2 s for %s ",
		    gets_rnr_naks ? "a receive to be posted on" : "an answer from");
	ends_name_peer(request->qp, request->work.peer_qpn, &finding);
	if (gets_rnr_naks) {
		finding_add(&finding, ", which answers only with RNR NAKs");
		finding.names_cause = true;
	} else {
		ends_explain_silence(request->qp, &finding);
	}
	finding_report(&finding);
}

void waits_look_at_qp(struct check_qp *qp, const struct check_traffic *traffic)
{
	const struct request *oldest =
		list_is_empty(&qp->requests)
			? NULL
			: container_of(qp->requests.next, struct request, link);
	bool gets_rnr_naks;

	if (!oldest || oldest->number != qp->stall.number) {
		qp->stall.number = oldest ? oldest->number : 0;
		qp->stall.since_ns = traffic->now_ns;
		qp->stall.rnr_naks_then = traffic->rnr_naks;
		qp->stall.is_reported = false;
		return;
	}
	/* The count is the adapter's, so early NAKs may have been for another request. */
	if (traffic->now_ns < qp->stall.since_ns + WAIT_LIMIT_NS / 2)
		qp->stall.rnr_naks_then = traffic->rnr_naks;
	gets_rnr_naks = needs_receive(oldest) && traffic->rnr_naks > qp->stall.rnr_naks_then;
	if (qp->stall.is_reported || traffic->now_ns < qp->stall.since_ns + WAIT_LIMIT_NS ||
	    !(gets_rnr_naks || traffic->has_stopped))
		return;
	qp->stall.is_reported = true;
	report_stall(oldest, gets_rnr_naks);
}

void waits_describe_cq(const struct check_cq *cq, struct finding *finding)
{
	*finding = (struct finding){ .rule = RULE_HANG, .site = cq->wait_site };
	finding_add(finding, "nothing has happened for 2 s, and it %s %s CQ %u",
		    cq->poller ? "keeps polling" : "waits for an event from", cq->adapter_name,
		    cq->handle);
	if (cq->poller || !cq->is_wrapped)
		return;
	if (!cq->armed_at_ns)
		finding_add(finding,
			    ", which is not armed; each ibv_req_notify_cq() gives one event");
	if (cq->unpolled)
		finding_add(finding, "; the CQ still holds %" PRIu64 " completion%s", cq->unpolled,
			    cq->unpolled > 1 ? "s" : "");
}

void waits_describe_qp(const struct check_qp *qp, uint32_t receives, struct finding *finding)
{
	finding_add(finding, "; %s QP %u", qp_type_name(qp->settings.type), qp->qpn);
	if (qp->settings.state != IBV_QPS_RTS)
		finding_add(finding, ", in %s,", qp_state_name(qp->settings.state));
	finding_add(finding, " has %u receive%s posted", receives, receives == 1 ? "" : "s");
	if (qp->settings.has_peer) {
		finding_add(finding, " for ");
		ends_name_peer(qp, qp->settings.peer_qpn, finding);
	}
	if (qp->unsignaled_run == 1)
		finding_add(finding, ", and its last request is done but was unsignalled, so it "
				     "gives no completion");
	else if (qp->unsignaled_run)
		finding_add(
			finding,
			", and its last %u requests are done but were unsignalled, so they give "
			"no completion",
			qp->unsignaled_run);
	else
		finding_add(finding, ", and no request outstanding");
}
