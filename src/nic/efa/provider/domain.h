/*
 * Protection domains and what lives in them. Thread and parent domains never reach the kernel:
 * they are the program's word that one thread at a time uses some queues, which then need no lock.
 */
#pragma once

#include "nic/efa/provider/context.h"

struct efa_user_td {
	struct ibv_td base;
	atomic_int users; /* parent domains */
};

/* A protection domain, or a parent domain, which borrows the handle of one. */
struct efa_user_pd {
	struct ibv_pd base;
	atomic_int users;            /* QPs, CQs and parent domains */
	struct efa_user_pd *wrapped; /* set in a parent domain */
	struct efa_user_td *td;      /* may be set in a parent domain */
};

struct efa_user_ah {
	struct ibv_ah base;
	uint16_t number;
};

static inline struct efa_user_pd *to_efa_pd(struct ibv_pd *pd)
{
	return container_of(pd, struct efa_user_pd, base);
}

static inline struct efa_user_ah *to_efa_ah(struct ibv_ah *ah)
{
	return container_of(ah, struct efa_user_ah, base);
}

int efa_alloc_pd(struct ibv_context *context, struct ibv_pd **result);
int efa_dealloc_pd(struct ibv_pd *base);
int efa_alloc_td(struct ibv_context *context, const struct ibv_td_init_attr *attr,
		 struct ibv_td **result);
int efa_dealloc_td(struct ibv_td *base);
int efa_alloc_parent_domain(const struct ibv_parent_domain_init_attr *attr, struct ibv_pd **result);
int efa_create_ah(struct ibv_pd *pd, const struct ibv_ah_attr *attr, struct ibv_ah **result);
int efa_destroy_ah(struct ibv_ah *base);
