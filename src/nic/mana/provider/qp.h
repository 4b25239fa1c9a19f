/*
 * RC and UC QPs: qp.c makes, modifies and destroys them, and post.c gives them work.
 *
 * Each queue is filled under its side's lock, and emptied under the lock of that side's CQ.
 */
#pragma once

#include "nic/mana/provider/buffer.h"
#include "nic/mana/provider/context.h"
#include "nic/mana/provider/shadow_queue.h"
#include "util/list.h"
#include "util/lock.h"

/* The send or the receive side of a QP. */
struct mana_qp_side {
	struct lock lock;
	struct mana_work_queue wq;
	struct mana_shadow_queue pending;
	struct list flushing; /* in a list of the CQ, from the error CQE until all is flushed */
	struct ibv_qp *qp;
};

struct mana_requester {
	struct mana_qp_side side;
	struct mana_work_queue reads;   /* the SGEs of reads; PSN doorbells use its id */
	struct mana_rollback *rollback; /* on UC, `unread_rollback` */
	struct mana_rollback unread_rollback;
	bool sq_sig_all;

	/* Guarded by the side's lock. */
	enum ibv_mtu mtu;
	uint32_t next_psn;
	uint32_t next_ssn;
};

/* Owned by the program. Its state changes under the locks of both sides. */
struct mana_user_qp {
	struct core_qp core;
	struct mana_doorbells doorbells;
	struct mana_requester requester;
	struct mana_qp_side responder;
	struct device_memory
		buffers[MANA_RC_QUEUES]; /* by enum mana_queue, or enum mana_uc_queue */
};

static inline struct mana_user_qp *to_mana_qp(struct ibv_qp *qp)
{
	return container_of(qp, struct mana_user_qp, core.base);
}

int mana_create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
		   struct ibv_qp **result);
int mana_modify_qp(struct ibv_qp *base, const struct ibv_qp_attr *attr, int mask);
int mana_destroy_qp(struct ibv_qp *base);

/* Moves the QP to ERR, which by itself flushes nothing. The caller may hold the lock of a CQ. */
void mana_fail_qp(struct mana_user_qp *qp);

int mana_post_send(struct ibv_qp *base, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
int mana_post_recv(struct ibv_qp *base, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
