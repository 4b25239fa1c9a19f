/* Protection domains, and the parent domains that stand for them. */
#pragma once

#include <infiniband/verbs.h>

int mana_alloc_pd(struct ibv_context *context, struct ibv_pd **result);
int mana_alloc_parent_domain(const struct ibv_parent_domain_init_attr *attr,
			     struct ibv_pd **result);
int mana_dealloc_pd(struct ibv_pd *base);
