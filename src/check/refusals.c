/* Verbs that fail. verbsim's own code gives its reasons; for a stock provider they are inferred. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "check/posts.h"

void check_refusal(const char *format, const char *reason)
{
	struct finding finding = { .rule = RULE_REFUSED, .site = stack_here(), .variant = format };

	finding_add(&finding, "%s", reason);
	finding_report(&finding);
}

static bool find_bad_buffer(const struct check_qp *qp, const struct check_refused_post *post,
			    struct finding *finding)
{
	for (int i = 0; i < post->sge_count; i++) {
		const struct ibv_sge *sge = &post->sges[i];
		const struct check_access access = { qp->domain.pd, sge->lkey,   post->rights,
						     sge->addr,     sge->length, 0 };

		if (sge->length && mrs_find_violation(qp->domain.adapter, &access, finding))
			return true;
	}
	return false;
}

static bool infer_reason(const struct check_qp *qp, const struct check_refused_post *post,
			 struct finding *finding)
{
	uint32_t depth = post->is_receive ? qp->cap.max_recv_wr : qp->cap.max_send_wr;
	uint32_t sges = post->is_receive ? qp->cap.max_recv_sge : qp->cap.max_send_sge;

	if (post->error == ENOMEM)
		finding_add(finding, "the queue of %u requests is full; poll for completions",
			    depth);
	else if (post->is_receive && (post->state == IBV_QPS_RESET || post->state == IBV_QPS_ERR))
		finding_add(finding, "the QP is in RESET or ERR; move it to INIT");
	else if (!post->is_receive && post->state != IBV_QPS_RTS)
		finding_add(finding, "the QP is not in RTS; move it there first");
	else if ((uint32_t)post->sge_count > sges)
		finding_add(finding, "it has %d SGEs, but the queue was made for %u",
			    post->sge_count, sges);
	else
		return false;
	return true;
}

void check_post_refused(const struct check_qp *qp, const struct check_refused_post *post)
{
	struct finding finding = { .rule = RULE_REFUSED,
				   .is_only_a_note = true,
				   .site = post->site,
				   .variant = post->verb };

	finding_add(&finding, "%s: %s refused wr_id %#" PRIx64 " (%s): ", qp->name, post->verb,
		    post->wr_id, strerror(post->error));
	if (infer_reason(qp, post, &finding)) {
		if (post->is_explained)
			return;
	} else if (!find_bad_buffer(qp, post, &finding)) {
		if (post->is_explained)
			return;
		finding_add(&finding, "the provider gives no reason; --verbs builtin would");
	}
	finding_report(&finding);
}
