#include "nic/ib/memory.h"
#include "check/mrs.h"
#include "nic/ib/queue.h"
#include "nic/ib/window.h"

static_assert((int)IB_ACCESS_LOCAL_WRITE == (int)IBV_ACCESS_LOCAL_WRITE &&
		      (int)IB_ACCESS_REMOTE_WRITE == (int)IBV_ACCESS_REMOTE_WRITE &&
		      (int)IB_ACCESS_REMOTE_READ == (int)IBV_ACCESS_REMOTE_READ &&
		      (int)IB_ACCESS_REMOTE_ATOMIC == (int)IBV_ACCESS_REMOTE_ATOMIC,
	      "the transports' access bits are the verbs'");

/* A range that is not mapped just now counts as outside an on-demand MR. */
static enum ib_status check_presence(const struct ib_domain *domain, struct ib_sge sge,
				     enum ib_access access, const void *bytes)
{
	if (!address_is_on_demand(bytes) ||
	    mr_fault_in(domain->pd, bytes, sge.length, nic_access_writes(access)))
		return IB_OK;
	if (check_is_on)
		check_page_fault_failed(&(struct check_access){ domain->pd, sge.key, access,
								sge.address, sge.length, 0 });
	return IB_LOCAL_RANGE;
}

static NOINLINE enum ib_status resolve_slowly(const struct ib_domain *domain, struct ib_sge sge,
					      enum ib_access access, void **bytes)
{
	const struct mr_span span = { sge.key, sge.address, sge.length };
	const struct nic_mr *mr;

	if (domain->qp && (sge.key & IB_WINDOW_KEY) && (access & IB_ACCESS_ANY_REMOTE))
		*bytes = ib_window_resolve(domain->qp, span, access);
	else
		*bytes = mr_resolve(domain->mrs, domain->pd, span, access);
	if (*bytes)
		return check_presence(domain, sge, access, *bytes);
	mr = mr_find(domain->mrs, domain->pd, sge.key);
	if (!mr)
		return IB_LOCAL_KEY;
	return (mr->attr.access & access) == access ? IB_LOCAL_RANGE : IB_LOCAL_RIGHTS;
}

/*
 * Inline data and a pinned MR are the common cases. Anything else, and every look-up under
 * `--check`, starts again out of line.
 */
static enum ib_status resolve(const struct ib_memory *memory, struct ib_sge sge,
			      enum ib_access access, void **bytes)
{
	const struct ib_domain *domain = container_of(memory, struct ib_domain, memory);
	const struct mr_span span = { sge.key, sge.address, sge.length };

	/* The device made this SGE itself: a program's own cannot have the key. */
	if (sge.key == IB_INLINE_KEY && access == IB_ACCESS_LOCAL_READ && domain->send_ring) {
		*bytes = domain->send_ring->entries + sge.address;
		return IB_OK;
	}
	*bytes = mr_locate(domain->mrs, domain->pd, span, access);
	if (likely(*bytes && !address_is_indirect(*bytes) && !check_is_on))
		return IB_OK;
	return resolve_slowly(domain, sge, access, bytes);
}

static struct write_target target_of(const struct ib_memory *memory, uint32_t key)
{
	const struct ib_domain *domain = container_of(memory, struct ib_domain, memory);

	return mr_as_write_target(mr_find(domain->mrs, domain->pd, key));
}

void ib_domain_init(struct ib_domain *domain, const struct mr_table *mrs, const struct nic_pd *pd)
{
	*domain = (struct ib_domain){ .memory = { resolve, target_of }, .mrs = mrs, .pd = pd };
}
