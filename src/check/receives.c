#include "check/receives.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "check/posts.h"
#include "check/work.h"
#include "util/abandon.h"
#include "util/bits.h"

enum {
	SGE_LIMIT = 256, /* more than any adapter takes */
	OVERTAKING_LIMIT = 256,
};

/* The claims of all posted receives. One that would overlap another is left out. */
static void *tree;

static int compare_claims(const void *one, const void *other)
{
	struct iovec bytes = ((const struct claim *)one)->bytes;
	struct iovec other_bytes = ((const struct claim *)other)->bytes;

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
	if (receive->is_announced)
		finding_add(finding, "wr_id %#" PRIx64 ", ", receive->wr_id);
	finding_add(finding, "%" PRIu64 " bytes): ", length);
}

/* `sges` are `count` structures laid out as struct ib_sge is. */
static struct receive *receive_new(const struct check_qp *queue, const void *sges, unsigned count)
{
	struct receive *receive =
		malloc(sizeof(*receive) + count * (sizeof(struct claim) + sizeof(struct ib_sge)));

	if (!receive)
		return NULL;
	*receive = (struct receive){ .queue = queue,
				     .buffers = { (void *)&receive->claims[count], count } };
	list_init(&receive->link);
	for (unsigned i = 0; i < count; i++)
		receive->claims[i] = (struct claim){ .receive = receive };
	if (count)
		memcpy(&receive->claims[count], sges, count * sizeof(struct ib_sge));
	return receive;
}

static void report_overlap(const struct claim *claim, const struct claim *earlier)
{
	struct finding finding = { .rule = RULE_RECEIVES_OVERLAP,
				   .site = claim->receive->site,
				   .other_deed = "the other was posted",
				   .other_site = earlier->receive->site };

	if (!finding_is_new(&finding))
		return;
	receive_describe(claim->receive, &finding);
	finding_add(&finding,
		    "its %zu bytes at %p overlap the %zu at %p of wr_id %#" PRIx64
		    ", still posted on %s",
		    claim->bytes.iov_len, claim->bytes.iov_base, earlier->bytes.iov_len,
		    earlier->bytes.iov_base, earlier->receive->wr_id,
		    earlier->receive->queue->name);
	finding_print(&finding);
}

static void stake(struct claim *claim, struct ib_sge sge)
{
	const struct check_domain *domain = &claim->receive->queue->domain;
	const struct check_access access = access_of_sge(domain->pd, sge, 0);
	const void *bytes = sge.length ? regions_resolve(domain->adapter, &access) : NULL;
	struct claim *const *found;

	if (!bytes)
		return;
	claim->bytes = (struct iovec){ (void *)bytes, sge.length };
	found = tsearch(claim, &tree, compare_claims);
	if (found && *found == claim)
		return;
	if (found)
		report_overlap(claim, *found);
	claim->bytes.iov_len = 0;
}

static void unpost(struct receive *receive)
{
	for (unsigned i = 0; i < receive->buffers.count; i++)
		if (receive->claims[i].bytes.iov_len)
			tdelete(&receive->claims[i], &tree, compare_claims);
	list_remove(&receive->link);
}

void check_receive_announced(struct check_qp *qp, const struct ibv_recv_wr *wr,
			     const struct stack *site)
{
	/* The provider will refuse too long a list, perhaps without reading it. */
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
	receive->is_announced = true;
	list_append(&qp->receives, &receive->link);
	for (unsigned i = 0; i < count; i++)
		stake(&receive->claims[i], receive->buffers.sges[i]);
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
		node = node->prev;
		discard(node->next);
	}
}

/* The oldest, unless threads that share the queue have overtaken each other on their way to it. */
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
	free(qp->receive);
	if (list_is_empty(&queue->receives)) {
		qp->receive = receive_new(queue, buffers.sges, buffers.count);
		return;
	}
	qp->receive = find_posted(queue, buffers);
	unpost(qp->receive);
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
