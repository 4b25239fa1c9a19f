/* What the examples with RC QPs share: making one, and connecting it. */
#pragma once

#include "example.h"

enum {
	PSN = 0x123456
};

static inline struct ibv_qp *rc_create(struct ibv_pd *pd, struct ibv_cq *cq)
{
	/* MANA and hfi1 have no inline data: they ignore IBV_SEND_INLINE, and need the lkey. */
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RC,
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { .max_send_wr = DEPTH,
			 .max_recv_wr = DEPTH,
			 .max_send_sge = 2,
			 .max_recv_sge = 1 },
	};
	struct ibv_qp *qp = ibv_create_qp(pd, &attr);

	if (!qp)
		err(EXIT_FAILURE, "this needs an RC QP");
	return qp;
}

/* Between real hosts, the two ends would first trade addresses, QP numbers and PSNs another way. */
static inline struct ibv_qp_attr rc_attr(struct ibv_ah_attr peer, uint32_t peer_qp_num,
					 enum ibv_mtu mtu)
{
	return (struct ibv_qp_attr){
		.qp_state = IBV_QPS_INIT,
		.port_num = PORT,
		.qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
		.ah_attr = peer,
		.path_mtu = mtu,
		.dest_qp_num = peer_qp_num,
		.rq_psn = PSN,
		.sq_psn = PSN,
		.max_dest_rd_atomic = 1,
		.max_rd_atomic = 1,
		.min_rnr_timer = 12,
		.timeout = 14,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};
}

/* Takes the QP from RESET to RTS. */
static inline void rc_bring_up(struct ibv_qp *qp, struct ibv_qp_attr attr)
{
	CHECK(ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS) ==
	      0);
	attr.qp_state = IBV_QPS_RTR;
	CHECK(ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				    IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
				    IBV_QP_MIN_RNR_TIMER) == 0);
	attr.qp_state = IBV_QPS_RTS;
	CHECK(ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				    IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC) == 0);
}

static inline void rc_connect(struct ibv_qp *qp, struct ibv_ah_attr peer, uint32_t peer_qp_num,
			      enum ibv_mtu mtu)
{
	rc_bring_up(qp, rc_attr(peer, peer_qp_num, mtu));
}
