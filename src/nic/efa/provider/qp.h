/* Queue pairs. Each work queue has its own lock, and no other lock is taken while it is held. */
#pragma once

#include "nic/efa/provider/request_ids.h"
#include "nic/efa/provider/wqe.h"
#include "verbs/queue_lock.h"

/* What a send and a receive queue have in common. */
struct efa_work_queue {
	struct queue_lock lock; /* guards the ring, `produced`, and the poster's side of `ids` */
	uint8_t *ring;
	uint32_t entries;  /* a power of two */
	uint32_t produced; /* entries written since the last reset */
	struct efa_doorbell doorbell;
	struct efa_request_ids ids;
	struct device_memory ring_memory;
};

/* The requests since ibv_wr_start(). They reach the ring together, or not at all. */
struct efa_batch {
	struct efa_wqe *wqes; /* as many as the ring has; NULL on a QP without ibv_wr_*() */
	uint32_t count;
	int error;                  /* the batch's first error, which is the one reported */
	struct efa_request request; /* the request being built */
};

/* queue.lock guards the rest. */
struct efa_send_queue {
	struct efa_work_queue queue;
	struct efa_wqe_format format;
	bool signal_all;
	bool first_phase; /* the phase of the ring's first lap since the last reset */
	uint32_t max_batch;
	uint32_t pending_wqes; /* written, but not yet covered by a doorbell */
	struct efa_batch batch;
};

struct efa_user_qp {
	struct core_qp core;
	struct efadv_qp direct;
	struct efa_send_queue sq;
	struct efa_work_queue rq;
	uint32_t max_recv_sges;
};

static inline struct efa_user_qp *to_efa_qp(struct ibv_qp *qp)
{
	return container_of(qp, struct efa_user_qp, core.base);
}

/* Locks the queue, and frees the ids of the requests whose completions have been polled. */
static inline void efa_work_queue_enter(struct efa_work_queue *queue)
{
	queue_lock(&queue->lock);
	efa_ids_collect(&queue->ids);
}

/* Where the next entry goes. */
static inline void *efa_work_queue_head(const struct efa_work_queue *queue, size_t entry_size)
{
	return queue->ring + (queue->produced & (queue->entries - 1)) * entry_size;
}

static inline void efa_work_queue_ring(const struct efa_work_queue *queue)
{
	efa_doorbell_ring(&queue->doorbell, queue->produced & EFA_DOORBELL_COUNT);
}

/* The phase of the next WQE, which flips with each lap of the ring. */
static inline bool efa_sq_phase(const struct efa_send_queue *sq)
{
	return sq->first_phase != ((sq->queue.produced & sq->queue.entries) != 0);
}

int efa_create_ud_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
		     struct ibv_qp **result);
int efa_modify_qp(struct ibv_qp *base, const struct ibv_qp_attr *attr, int mask);
int efa_destroy_qp(struct ibv_qp *base);

/* Checks that the device has the features that the attributes ask for. Sizes are not checked. */
int efa_check_qp_features(const struct efa_user_context *context,
			  const struct ibv_qp_init_attr_ex *attr,
			  const struct efadv_qp_init_attr *options);

/* Sets the QP's ibv_wr_*() functions for `send_ops`, and its efadv_wr_*() ones for `wr_flags`. */
int efa_set_wr_ops(struct efa_user_qp *qp, uint64_t send_ops, uint64_t wr_flags);

int efa_post_send(struct ibv_qp *base, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
int efa_post_recv(struct ibv_qp *base, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
