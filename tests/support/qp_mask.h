/* The attributes that ibv_modify_qp() requires on the way from RESET to RTS. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

/* UD or SRD, whose requests each name their destination. */
static inline bool is_datagram_type(enum ibv_qp_type type)
{
	return type != IBV_QPT_RC && type != IBV_QPT_UC;
}

static inline int qp_required_mask(enum ibv_qp_type type, enum ibv_qp_state state)
{
	enum {
		PEER = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
		RESPONDER = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		REQUESTER = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			    IBV_QP_MAX_QP_RD_ATOMIC,
	};

	switch (state) {
	case IBV_QPS_INIT:
		return IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
		       (is_datagram_type(type) ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
	case IBV_QPS_RTR:
		return IBV_QP_STATE | (is_datagram_type(type) ? 0 : PEER) |
		       (type == IBV_QPT_RC ? RESPONDER : 0);
	case IBV_QPS_RTS:
		return IBV_QP_STATE | IBV_QP_SQ_PSN | (type == IBV_QPT_RC ? REQUESTER : 0);
	default:
		return IBV_QP_STATE;
	}
}
