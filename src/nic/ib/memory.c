#include "nic/ib/memory.h"

static_assert((int)IB_ACCESS_LOCAL_WRITE == (int)IBV_ACCESS_LOCAL_WRITE &&
		      (int)IB_ACCESS_REMOTE_WRITE == (int)IBV_ACCESS_REMOTE_WRITE &&
		      (int)IB_ACCESS_REMOTE_READ == (int)IBV_ACCESS_REMOTE_READ &&
		      (int)IB_ACCESS_REMOTE_ATOMIC == (int)IBV_ACCESS_REMOTE_ATOMIC,
	      "the transports' access bits are the verbs'");

static NOINLINE enum ib_status resolve_and_explain(const struct ib_domain *domain,
						   struct ib_sge sge, enum ib_access access,
						   void **bytes)
{
	const struct mr_span span = { sge.key, sge.address, sge.length };
	const struct nic_mr *mr;

	*bytes = mr_resolve(domain->mrs, domain->pd, span, access);
	if (*bytes)
		return IB_OK;
	mr = mr_find(domain->mrs, domain->pd, sge.key);
	if (!mr)
		return IB_LOCAL_KEY;
	return (mr->attr.access & access) == access ? IB_LOCAL_RANGE : IB_LOCAL_RIGHTS;
}

/* The common case is inlined. A failure, or `--check`, looks the key up again out of line. */
static enum ib_status resolve(const struct ib_memory *memory, struct ib_sge sge,
			      enum ib_access access, void **bytes)
{
	const struct ib_domain *domain = container_of(memory, struct ib_domain, memory);
	const struct mr_span span = { sge.key, sge.address, sge.length };

	*bytes = mr_locate(domain->mrs, domain->pd, span, access);
	if (likely(*bytes && !check_is_on))
		return IB_OK;
	return resolve_and_explain(domain, sge, access, bytes);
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
