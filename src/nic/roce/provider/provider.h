/*
 * The built-in roce provider. It uses the same commands and rings as rdma-core's rxe, but calls the
 * device where that makes a system call. It also has what cards have and rxe lacks: timestamps,
 * ibv_rereg_mr(), and thread and parent domains.
 */
#pragma once

#include "nic/roce/provider/ring.h"

struct roce_user_qp {
	struct core_qp core;
	struct roce_user_ring sends;
	struct roce_user_ring receives; /* unused if the QP has an SRQ */
	struct ibv_qp_cap cap;

	/* From ibv_wr_start() on. */
	uint32_t next_index;
	struct roce_send_wqe *wqe; /* the one being built, or NULL */
	int batch_error;
};

static inline struct roce_user_qp *to_roce_qp(struct ibv_qp *qp)
{
	return container_of(qp, struct roce_user_qp, core.base);
}

/* cq.c */
int roce_user_create_cq(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr,
			struct ibv_cq_ex **cq);
int roce_user_resize_cq(struct ibv_cq *cq, int depth);
int roce_user_poll_cq(struct ibv_cq *cq, int limit, struct ibv_wc *wcs);
void roce_remove_completions(struct ibv_cq *cq, uint32_t qpn);
int roce_user_destroy_cq(struct ibv_cq *cq);

/* srq.c */
int roce_user_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *attr, struct ibv_srq **srq);
int roce_user_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask);
int roce_user_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
int roce_user_destroy_srq(struct ibv_srq *srq);

/* qp.c */
int roce_user_create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
			struct ibv_qp **qp);
int roce_user_modify_qp(struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask);
int roce_user_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
int roce_user_destroy_qp(struct ibv_qp *qp);

/* send.c */
int roce_user_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
int roce_user_bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind);

/* builders.c */
void roce_set_builders(struct ibv_qp_ex *qp);
