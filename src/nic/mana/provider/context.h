/*
 * The built-in libmana.so.1: RC and UC QPs and their CQs, in the adapter's own formats. It leaves
 * out the queues of the Ethernet function.
 *
 * Lock order: CQs, by address; then a QP's requester; then its responder. Kernel commands may be
 * issued under these locks, but the doorbell calls are made outside them.
 */
#pragma once

#include <infiniband/manadv.h>

#include "nic/mana/abi.h"
#include "nic/mana/provider/doorbell.h"
#include "nic/mana/provider/qp_table.h"
#include "util/log.h"
#include "verbs/provider.h"

struct mana_user_context {
	struct core_context core;
	struct device_memory doorbell_page;
	bool has_pdns;
	_Atomic uintptr_t first_poster; /* the first thread to post an RC send */
	atomic_bool has_several_posters;
	struct manadv_ctx_allocators allocators;
	struct mana_qp_table by_send_id;
	struct mana_qp_table by_recv_id;
};

static inline struct mana_user_context *to_mana_context(struct ibv_context *context)
{
	return container_of(context, struct mana_user_context, core.verbs.context);
}

static inline struct mana_doorbells mana_doorbells_of(struct ibv_context *context)
{
	return (struct mana_doorbells){ to_mana_context(context)->doorbell_page.start };
}

/* `flags` are MANADV_PD_FLAGS_*. Returns what ibv_alloc_pd() does. */
struct ibv_pd *mana_alloc_pd(struct ibv_context *context, uint32_t flags);

/* For a direct verb, which a program can call on any adapter. Returns 0 or -EOPNOTSUPP. */
int mana_check_adapter(const char *verb, struct ibv_context *context);
