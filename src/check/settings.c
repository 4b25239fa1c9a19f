#include "check/settings.h"

enum {
	PSN_MASK = 0xffffff
};

void qp_settings_change(struct qp_settings *settings, const struct ib_uverbs_modify_qp *attr,
			const struct fabric_address *peer)
{
	uint32_t mask = attr->attr_mask;

	if ((mask & IBV_QP_STATE) && attr->qp_state == IBV_QPS_RESET)
		*settings = (struct qp_settings){ .type = settings->type,
						  .was_reset = settings->was_reset ||
							       settings->has_peer };
	if (mask & IBV_QP_STATE)
		settings->state = attr->qp_state;
	if (mask & IBV_QP_DEST_QPN)
		settings->peer_qpn = attr->dest_qp_num;
	if (mask & IBV_QP_SQ_PSN)
		settings->sq_psn = attr->sq_psn & PSN_MASK;
	if (mask & IBV_QP_RQ_PSN)
		settings->rq_psn = attr->rq_psn & PSN_MASK;
	if (mask & IBV_QP_ACCESS_FLAGS)
		settings->access = attr->qp_access_flags;
	if (mask & IBV_QP_PATH_MTU)
		settings->path_mtu = attr->path_mtu;
	if (mask & IBV_QP_MAX_QP_RD_ATOMIC)
		settings->max_rd_atomic = attr->max_rd_atomic;
	if (mask & IBV_QP_MAX_DEST_RD_ATOMIC)
		settings->max_dest_rd_atomic = attr->max_dest_rd_atomic;
	if (mask & IBV_QP_TIMEOUT)
		settings->timeout = attr->timeout;
	if (mask & IBV_QP_RETRY_CNT)
		settings->retry_cnt = attr->retry_cnt;
	if (peer && (mask & IBV_QP_AV)) {
		settings->has_peer = true;
		settings->peer = *peer;
	}
}
