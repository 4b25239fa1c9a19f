/* A protection domain's MRs, as the InfiniBand transports see them. */
#pragma once

#include "nic/core/mr.h"
#include "transport/ib/work.h"

struct ib_domain {
	struct ib_memory memory;
	const struct mr_table *mrs;
	const struct nic_pd *pd;
};

void ib_domain_init(struct ib_domain *domain, const struct mr_table *mrs, const struct nic_pd *pd);
