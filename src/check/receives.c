#include "check/receives.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "check/posts.h"
#include "check/tracing.h"
#include "check/work.h"
#include "util/abandon.h"
#include "util/bits.h"

enum {
	SGE_LIMIT = 256, /* more than any adapter takes */
	OVERTAKING_LIMIT = 256,
};

/* A tsearch() tree of the buffers of all posted receives. One that overlaps another is left out. */
static void *tree;

static int compare_ranges(const void *one, const void *other)
{
	struct iovec bytes = ((const struct posted_range *)one)->bytes;
	struct iovec other_bytes = ((const struct posted_range *)other)->bytes;

	if (bytes_overlap(bytes, other_bytes))
		return 0;
	return (uintptr_t)bytes.iov_base < (uintptr_t)other_bytes.iov_base ? -1 : 1;
}

void receive_describe(const struct receive *receive, struct finding *finding)
{
	uint64_t length = 0;

	for (unsigned i = 0; i < receive->buffers.count; i++)
		length += receive->buffers.sges[i].length;
	finding->site = receive->site;
	finding_add(finding, "%s, receive (", receive->queue->name);
	if (receive->has_post_info)
		finding_add(finding, "wr_id %#" PRIx64 ", ", receive->wr_id);
	finding_add(finding, "%" PRIu64 " bytes): ", length);
}

/* `sges` are `count` structures laid out as struct ib_sge is. */
static struct receive *receive_new(const struct check_qp *queue, const void *sges, unsigned count)
{
	struct receive *receive = malloc(
		sizeof(*receive) + count * (sizeof(struct posted_range) + sizeof(struct ib_sge)));

	if (!receive)
		return NULL;
	*receive = (struct receive){ .queue = queue,
				     .buffers = { (void *)&receive->ranges[count], count } };
	list_init(&receive->link);
	for (unsigned i = 0; i < count; i++)
		receive->ranges[i] = (struct posted_range){ .receive = receive };
	if (count)
		memcpy(&receive->ranges[count], sges, count * sizeof(struct ib_sge));
	return receive;
}

static void report_overlap(const struct posted_range *range, const struct posted_range *earlier)
{
	struct finding finding = { .rule = RULE_RECEIVES_OVERLAP,
				   .site = range->receive->site,
				   .other_action = "the other was posted",
				   .other_site = earlier->receive->site };

	if (!finding_is_new(&finding))
		return;
	receive_describe(range->receive, &finding);
	finding_add(&finding,
		    "its %zu bytes at %p overlap the %zu at %p of wr_id %#" PRIx64
		    ", still posted on %s",
		    range->bytes.iov_len, range->bytes.iov_base, earlier->bytes.iov_len,
		    earlier->bytes.iov_base, earlier->receive->wr_id,
		    earlier->receive->queue->name);
	finding_print(&finding);
}

static void insert_range(struct posted_range *range, struct ib_sge sge)
{
	const struct check_domain *domain = &range->receive->queue->domain;
	const struct check_access access = access_of_sge(domain->pd, sge, 0);
	const void *bytes = sge.length ? mrs_resolve(domain->adapter, &access) : NULL;
	struct posted_range *const *found;

	if (!bytes)
		return;
	range->bytes = (struct iovec){ (void *)bytes, sge.length };
	found = tsearch(range, &tree, compare_ranges);
	if (found && *found == range)
		return;
	if (found)
		report_overlap(range, *found);
	range->bytes.iov_len = 0;
}

static void unpost(struct receive *receive)
{
	for (unsigned i = 0; i < receive->buffers.count; i++)
		if (receive->ranges[i].bytes.iov_len)
			tdelete(&receive->ranges[i], &tree, compare_ranges);
	list_remove(&receive->link);
}

void check_receive_posted(struct check_qp *qp, const struct ibv_recv_wr *wr,
			  const struct stack *site)
{
	/*
	 * Do not read a list that is too long: the provider will refuse it, perhaps without reading
	 * it.
	 */
	unsigned count =
		(unsigned)wr->num_sge <= MIN_OF(qp->cap.max_recv_sge, SGE_LIMIT) ? wr->num_sge : 0;
	struct receive *receive = receive_new(qp, wr->sg_list, count);

	static_assert(sizeof(struct ibv_sge) == sizeof(struct ib_sge) &&
			      offsetof(struct ibv_sge, lkey) == offsetof(struct ib_sge, key),
		      "the two are laid out alike");
	if (!receive)
		return;
	receive->wr_id = wr->wr_id;
	receive->site = site;
	receive->has_post_info = true;
	receive->span = trace_queue(
		qp, (struct trace_record){ .kind = TRACE_RECEIVE_POSTED, .value = wr->wr_id },
		NULL);
	list_append(&qp->receives, &receive->link);
	for (unsigned i = 0; i < count; i++)
		insert_range(&receive->ranges[i], receive->buffers.sges[i]);
}

static void discard(struct list *link)
{
	struct receive *receive = container_of(link, struct receive, link);

	unpost(receive);
	free(receive);
}

void check_receives_withdrawn(struct check_qp *qp, unsigned count)
{
	for (struct list *node = qp->receives.prev; count && node != &qp->receives; count--) {
		trace_queue(qp,
			    (struct trace_record){
				    .kind = TRACE_WITHDRAWN,
				    .span = container_of(node, struct receive, link)->span },
			    NULL);
		node = node->prev;
		discard(node->next);
	}
}

/*
 * Finds the record of the receive that the device took. That is the oldest, unless threads posting
 * to the same queue reached the ring in another order than they were recorded in.
 */
static struct receive *find_posted(const struct check_qp *queue, struct ib_sge_list buffers)
{
	const struct list *node = queue->receives.next;

	for (unsigned i = 0; buffers.count && i < OVERTAKING_LIMIT && node != &queue->receives;
	     i++, node = node->next) {
		struct receive *receive = container_of(node, struct receive, link);

		if (receive->buffers.count &&
		    receive->buffers.sges[0].address == buffers.sges[0].address)
			return receive;
	}
	return container_of(queue->receives.next, struct receive, link);
}

void check_receive_taken(struct check_qp *qp, struct ib_sge_list buffers)
{
	struct check_qp *queue = qp->srq ? qp->srq : qp;

	qp->begun_before_receive = qp->requests_begun;
	qp->recv_cq->unpolled++;
	free(qp->receive);
	if (list_is_empty(&queue->receives)) {
		qp->receive = receive_new(queue, buffers.sges, buffers.count);
		return;
	}
	qp->receive = find_posted(queue, buffers);
	unpost(qp->receive);
	trace_queue(qp,
		    (struct trace_record){ .kind = TRACE_DONE,
					   .span = qp->receive->span,
					   .value = true,
					   .number = qp->recv_cq->is_wrapped ? qp->recv_cq->handle
									     : UINT32_MAX },
		    NULL);
}

void receives_drop(struct check_qp *qp)
{
	list_for_each(node, &qp->receives)
		discard(node);
	free(qp->receive);
	qp->receive = NULL;
}

void receives_forget_all(void)
{
	abandon(&tree, sizeof(tree));
	tree = NULL;
}
