/*
 * The built-in hfi1 provider. It uses the same commands and rings as rdma-core's hfi1verbs, and has
 * the same verbs. But where hfi1verbs makes a system call for each send, it calls the device.
 */
#pragma once

#include "nic/hfi1/abi.h"
#include "util/lock.h"
#include "verbs/provider.h"

/* The program's end of a ring. */
struct hfi1_user_ring {
	struct lock lock; /* guards this end's index, and the fields that a resize replaces */
	struct hfi1_ring_view view;
	struct device_memory memory;
};

/* Replaces any earlier mapping. After a failure, the ring is both empty and full. */
int hfi1_map_ring(struct ibv_context *context, uint64_t key, struct hfi1_ring_view shape,
		  struct hfi1_user_ring *ring);

/* Returns what ibv_post_recv() does. */
int hfi1_post_receives(struct hfi1_user_ring *ring, struct ibv_recv_wr *wr,
		       struct ibv_recv_wr **bad);

/* The entries of the provider's table, by file. */
int hfi1_user_create_cq(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr,
			struct ibv_cq_ex **cq);
int hfi1_user_resize_cq(struct ibv_cq *cq, int depth);
int hfi1_user_poll_cq(struct ibv_cq *cq, int limit, struct ibv_wc *wcs);
int hfi1_user_destroy_cq(struct ibv_cq *cq);

int hfi1_user_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *attr, struct ibv_srq **srq);
int hfi1_user_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask);
int hfi1_user_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
int hfi1_user_destroy_srq(struct ibv_srq *srq);

int hfi1_user_create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
			struct ibv_qp **qp);
int hfi1_user_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
int hfi1_user_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
int hfi1_user_destroy_qp(struct ibv_qp *qp);
