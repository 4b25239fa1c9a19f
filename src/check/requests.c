#include "check/requests.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "check/digest.h"
#include "check/ends.h"
#include "check/posts.h"
#include "check/tracing.h"
#include "util/abandon.h"
#include "util/bits.h"

enum {
	FINISHED_LIMIT = 1 << 16, /* bounds `finished`, since a program need never poll */
	REPEAT_DISTANCE = 16,
};

static struct list all = { &all, &all };
static struct list finished = { &finished, &finished };
static unsigned finished_count;

static struct request *request_in(struct list *in_process)
{
	return container_of(in_process, struct request, in_process);
}

static const char *const operation_names[IB_OPERATION_COUNT] = {
	[IB_SEND] = "send",
	[IB_SEND_WITH_IMM] = "send with immediate",
	[IB_SEND_WITH_INV] = "send with invalidate",
	[IB_WRITE] = "RDMA write",
	[IB_WRITE_WITH_IMM] = "RDMA write with immediate",
	[IB_READ] = "RDMA read",
	[IB_COMPARE_SWAP] = "compare and swap",
	[IB_FETCH_ADD] = "fetch and add",
	[IB_ATOMIC_WRITE] = "atomic write",
	[IB_FLUSH] = "flush",
	[IB_BIND_MW] = "window bind",
	[IB_LOCAL_INV] = "local invalidate",
};

void request_describe(const struct request *request, struct finding *finding)
{
	finding->site = request->post.site;
	finding_add(finding, "%s, request %" PRIu64, request->qp->name, request->number);
	if (request->work.is_malformed) {
		if (request->has_post_info)
			finding_add(finding, " (wr_id %#" PRIx64 ")", request->post.wr_id);
		finding_add(finding, ": ");
		return;
	}
	finding_add(finding, " (");
	if (request->has_post_info)
		finding_add(finding, "wr_id %#" PRIx64 ", ", request->post.wr_id);
	finding_add(finding, "%s", operation_names[request->work.operation]);
	if (request->work.operation < IB_BIND_MW)
		finding_add(finding, " of %" PRIu64 " bytes", request->work.length);
	finding_add(finding, "): ");
}

/* The memory of one SGE. Empty if its key does not allow the access. */
static struct iovec buffer_of(const struct request *request, unsigned index)
{
	const struct check_domain *domain = &request->qp->domain;
	const struct check_access access = access_of_sge(domain->pd, request->sges[index], 0);
	const void *bytes = mrs_resolve(domain->adapter, &access);

	return (struct iovec){ (void *)bytes, bytes ? access.length : 0 };
}

static uint64_t digest_of(const struct request *request)
{
	uint64_t digest = 0;

	for (unsigned i = 0; !request_rights(request) && i < request->work.buffers.count; i++) {
		const struct check_domain *domain = &request->qp->domain;
		const struct check_access access = access_of_sge(domain->pd, request->sges[i], 0);
		struct iovec bytes = buffer_of(request, i);

		if (bytes.iov_len && check_access_is_mapped(domain->adapter, &access))
			digest = digest_add(digest, bytes);
	}
	return digest;
}

static bool touches(const struct request *request, struct iovec bytes)
{
	for (unsigned i = 0; i < request->work.buffers.count; i++)
		if (bytes_overlap(buffer_of(request, i), bytes))
			return true;
	return false;
}

static bool adapter_may_have_written(const struct request *request, struct iovec bytes)
{
	if (mrs_may_have_written(request->writes_before, bytes))
		return true;
	list_for_each(node, &all)
		if (request_rights(request_in(node)) && touches(request_in(node), bytes))
			return true;
	return false;
}

static void report_change(const struct request *request)
{
	struct finding finding = { .rule = RULE_BUFFER_CHANGED,
				   .is_only_a_note =
					   request->is_repeated || request->may_have_reply,
				   .site = request->post.site };

	for (unsigned i = 0; i < request->work.buffers.count; i++)
		if (adapter_may_have_written(request, buffer_of(request, i)))
			finding.rule = RULE_BUFFER_OVERWRITTEN;
	if (!finding_is_new(&finding))
		return;
	request_describe(request, &finding);
	finding_add(&finding, "%s its buffer at %#" PRIx64 " before its completion",
		    finding.rule == RULE_BUFFER_CHANGED ? "the program changed"
							: "incoming data overwrote",
		    request->sges[0].address);
	finding_print(&finding);
}

static void report_deregistration(struct request *request)
{
	struct finding finding = { .rule = RULE_DEREGISTERED_IN_USE,
				   .other_action = "deregistered",
				   .other_site = request->deregistration_site };

	request_describe(request, &finding);
	finding_add(&finding, "the region with lkey %#x was deregistered before its completion",
		    request->deregistered_key);
	finding_report(&finding);
	request->has_finding = true;
}

static void discard(struct request *request)
{
	finished_count -= request->is_finished;
	list_remove(&request->link);
	list_remove(&request->in_process);
	free(request);
}

static void check_and_discard(struct request *request)
{
	if (request->deregistered_key && !request->has_finding)
		report_deregistration(request);
	/* Test `has_finding` again, since digest_of() sets it if it finds the buffers unmapped. */
	if (!request->has_finding && digest_of(request) != request->digest && !request->has_finding)
		report_change(request);
	discard(request);
}

void check_completions_seen(void)
{
	list_for_each(node, &finished)
		check_and_discard(container_of(node, struct request, link));
}

static struct check_posted_send *posted_send_at(struct check_qp *qp, uint32_t offset)
{
	return &qp->posted_sends[(qp->oldest_posted_send + offset) &
				 (qp->posted_send_capacity - 1)];
}

/*
 * Reports a request that follows a full queue of unsignaled ones, even if the provider refuses it.
 */
static void check_signaling(const struct check_qp *qp, const struct stack *site)
{
	struct finding finding;

	if (likely(qp->unsignaled_run < qp->cap.max_send_wr) || !qp->unsignaled_run)
		return;
	finding = (struct finding){ .rule = RULE_NEVER_SIGNALED, .site = site };
	finding_add(&finding,
		    "%s: its last %u requests were unsignalled and max_send_wr is %u, so no slot "
		    "can be freed for this one",
		    qp->name, qp->unsignaled_run, qp->cap.max_send_wr);
	finding_report(&finding);
}

void check_send_posted(struct check_qp *qp, const struct check_posted_send *posted)
{
	check_signaling(qp, posted->site);
	/* A post beyond the capacity is only counted: it will be refused, and then withdrawn. */
	if (qp->posted_send_count < qp->posted_send_capacity) {
		struct check_posted_send *kept = posted_send_at(qp, qp->posted_send_count);

		*kept = *posted;
		kept->span = trace_queue(
			qp,
			(struct trace_record){ .kind = TRACE_SEND_POSTED, .value = posted->wr_id },
			NULL);
	}
	qp->posted_send_count++;
}

void check_sends_withdrawn(struct check_qp *qp, unsigned count)
{
	for (; count && qp->posted_send_count; count--)
		if (--qp->posted_send_count < qp->posted_send_capacity)
			trace_queue(
				qp,
				(struct trace_record){
					.kind = TRACE_WITHDRAWN,
					.span = posted_send_at(qp, qp->posted_send_count)->span },
				NULL);
}

static void check_inline(struct request *request)
{
	struct finding finding;

	if (likely(!request->post.is_inline || request->work.is_inline) || !request->work.length ||
	    request_rights(request))
		return;
	finding = (struct finding){ .rule = RULE_INLINE_IGNORED };
	request_describe(request, &finding);
	finding_add(&finding, "IBV_SEND_INLINE is set, but the adapter ignores it");
	finding_report(&finding);
}

static bool repeats(const struct request *request, const struct request *earlier)
{
	const struct check_request *work = &request->work;

	return earlier->qp == request->qp && earlier->work.operation == IB_WRITE &&
	       earlier->work.remote_address == work->remote_address &&
	       earlier->work.rkey == work->rkey &&
	       earlier->work.buffers.count == work->buffers.count &&
	       memcmp(earlier->sges, request->sges, work->buffers.count * sizeof(struct ib_sge)) ==
		       0;
}

/*
 * A program may mirror a variable, such as a credit count, by writing it to the peer whenever it
 * changes. The target gets no completion for these writes, so a changed buffer only delivers the
 * newer value a little early. Such a change is a note, not an error.
 */
static void look_for_repeat(struct request *request)
{
	struct list *node = request->in_process.prev;

	for (unsigned i = 0; i < REPEAT_DISTANCE && node != &all; i++, node = node->prev) {
		if (repeats(request, request_in(node))) {
			request_in(node)->is_repeated = true;
			request->is_repeated = true;
			return;
		}
	}
}

/* A request that bypassed the wrappers has had no span yet. */
static void trace_begun(struct request *request)
{
	uint32_t index =
		trace_queue(request->qp,
			    (struct trace_record){ .kind = TRACE_BEGUN,
						   .span = request->post.span,
						   .value = request->work.length },
			    request->work.is_malformed ? "malformed"
						       : operation_names[request->work.operation]);

	if (!request->has_post_info)
		request->post.span = index;
}

static void note_end(const struct request *request, bool has_failed)
{
	struct check_cq *cq = request->qp->send_cq;
	bool gives_completion = has_failed || request->work.is_signaled;

	cq->unpolled += gives_completion;
	trace_queue(request->qp,
		    (struct trace_record){ .kind = TRACE_DONE,
					   .span = request->post.span,
					   .value = gives_completion,
					   .number = cq->is_wrapped ? cq->handle : UINT32_MAX },
		    NULL);
}

void check_request_begun(struct check_qp *qp, const struct check_request *work)
{
	size_t sges_size = work->buffers.count * sizeof(struct ib_sge);
	struct request *request = malloc(sizeof(*request) + sges_size);
	bool has_post_info = qp->posted_send_count;
	const struct check_posted_send post =
		has_post_info ? *posted_send_at(qp, 0) : (struct check_posted_send){ 0 };

	qp->oldest_posted_send += has_post_info;
	qp->posted_send_count -= has_post_info;
	qp->requests_begun++;
	check_signaling(qp, post.site);
	qp->unsignaled_run = work->is_signaled ? 0 : qp->unsignaled_run + 1;
	if (!request)
		return;
	*request = (struct request){ .qp = qp,
				     .work = *work,
				     .number = qp->requests_begun,
				     .post = post,
				     .has_post_info = has_post_info,
				     .writes_before = mrs_write_count() };
	if (sges_size)
		memcpy(request->sges, work->buffers.sges, sges_size);
	request->work.buffers.sges = request->sges;
	list_append(&qp->requests, &request->link);
	list_append(&all, &request->in_process);
	if (work->operation == IB_WRITE)
		look_for_repeat(request);
	trace_begun(request);
	ends_compare(qp, post.site);
	check_inline(request);
	request->digest = digest_of(request);
}

static void finish(struct request *request)
{
	request->may_have_reply = request->number <= request->qp->begun_before_receive;
	/*
	 * Log a read's writes now, since the adapter may have resolved its keys long before it
	 * wrote.
	 */
	for (unsigned i = 0; request_rights(request) && i < request->work.buffers.count; i++) {
		struct iovec bytes = buffer_of(request, i);

		check_access_made(&(struct check_access){ .rights = IB_ACCESS_LOCAL_WRITE,
							  .length = bytes.iov_len },
				  bytes.iov_base);
	}
	if (!request->work.is_signaled || !request->has_post_info ||
	    !request->qp->send_cq->is_wrapped || finished_count == FINISHED_LIMIT) {
		check_and_discard(request);
		return;
	}
	request->is_finished = true;
	finished_count++;
	list_remove(&request->link);
	list_append(&finished, &request->link);
}

void check_request_ended(struct check_qp *qp, const void *token, enum check_outcome outcome)
{
	list_for_each(node, &qp->requests) {
		struct request *request = container_of(node, struct request, link);

		if (request->work.token != token)
			continue;
		note_end(request, outcome != CHECK_DONE);
		if (likely(outcome == CHECK_DONE)) {
			finish(request);
			return;
		}
		qp->unsignaled_run = 0;
		if (!request->has_finding)
			request_explain_failure(request, outcome);
		discard(request);
		return;
	}
}

static bool names_key(const struct request *request, uint32_t key)
{
	for (unsigned i = 0; i < request->work.buffers.count; i++)
		if (request->sges[i].key == key && request->sges[i].length)
			return true;
	return false;
}

/*
 * A finished request is reported only at a later poll. Without a poll, the program may have
 * abandoned the request along with its QP, which is allowed.
 */
void requests_on_mr_deregistered(const void *adapter, uint32_t key, const struct stack *site)
{
	list_for_each(node, &all) {
		struct request *request = request_in(node);

		if (request->qp->domain.adapter != adapter || !names_key(request, key))
			continue;
		request->deregistered_key = key;
		request->deregistration_site = site;
		if (!request->is_finished)
			report_deregistration(request);
	}
}

void requests_describe_unmapped(uintptr_t address, struct finding *finding)
{
	list_for_each(node, &all) {
		struct request *request = request_in(node);

		if (!touches(request, (struct iovec){ pointer_from(address), 1 }))
			continue;
		if (!finding->what.text[0])
			request_describe(request, finding);
		request->has_finding = true;
	}
}

void requests_drop(struct check_qp *qp)
{
	list_for_each(node, &qp->requests)
		discard(container_of(node, struct request, link));
	list_for_each(node, &finished)
		if (container_of(node, struct request, link)->qp == qp)
			discard(container_of(node, struct request, link));
	qp->posted_send_count = 0;
	qp->unsignaled_run = 0;
}

void requests_forget_all(void)
{
	abandon(&all, sizeof(all));
	abandon(&finished, sizeof(finished));
	list_init(&all);
	list_init(&finished);
	finished_count = 0;
}
