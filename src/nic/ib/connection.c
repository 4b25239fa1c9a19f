#include "nic/ib/connection.h"

#include <errno.h>

#include "util/log.h"

enum {
	TIMER_CODE_LIMIT = 31,
	RETRY_LIMIT = 7,
	/* One ACK for each retry that the peer could have made. */
	LINGER_ACKS = RETRY_LIMIT,
};

int ib_connection_check(const struct ib_uverbs_modify_qp *attr, struct ib_connection_limits limits)
{
	const struct {
		uint32_t attribute;
		const char *name;
		uint32_t value;
		uint32_t least;
		uint32_t most;
	} rows[] = {
		{ IBV_QP_PATH_MTU, "path_mtu", attr->path_mtu, IBV_MTU_256, limits.mtu },
		{ IBV_QP_TIMEOUT, "timeout", attr->timeout, 0, TIMER_CODE_LIMIT },
		{ IBV_QP_MIN_RNR_TIMER, "min_rnr_timer", attr->min_rnr_timer, 0, TIMER_CODE_LIMIT },
		{ IBV_QP_RETRY_CNT, "retry_cnt", attr->retry_cnt, 0, RETRY_LIMIT },
		{ IBV_QP_RNR_RETRY, "rnr_retry", attr->rnr_retry, 0, RETRY_LIMIT },
		{ IBV_QP_MAX_QP_RD_ATOMIC, "max_rd_atomic", attr->max_rd_atomic, 0,
		  limits.max_rd_atomic },
		{ IBV_QP_MAX_DEST_RD_ATOMIC, "max_dest_rd_atomic", attr->max_dest_rd_atomic, 0,
		  limits.max_rd_atomic },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		if ((attr->attr_mask & rows[i].attribute) &&
		    (rows[i].value < rows[i].least || rows[i].value > rows[i].most))
			return refuse(EINVAL, "modify_qp: %s is %u, but must be from %u to %u",
				      rows[i].name, rows[i].value, rows[i].least, rows[i].most);
	return 0;
}

void ib_connection_apply(struct rc_attr *to, const struct ib_uverbs_modify_qp *attr, uint32_t mask)
{
	if (mask & IBV_QP_ACCESS_FLAGS)
		to->remote_access = (uint16_t)attr->qp_access_flags;
	if (mask & IBV_QP_PATH_MTU)
		to->mtu = attr->path_mtu;
	if (mask & IBV_QP_DEST_QPN)
		to->dest_qpn = attr->dest_qp_num & IB_QPN_MASK;
	if (mask & IBV_QP_TIMEOUT)
		to->timeout_ns =
			attr->timeout ? ib_timeout_ns(MIN_OF(attr->timeout, TIMER_CODE_LIMIT)) : 0;
	if (mask & IBV_QP_MIN_RNR_TIMER)
		to->min_rnr_timer = attr->min_rnr_timer;
	if (mask & IBV_QP_RETRY_CNT)
		to->retry_count = attr->retry_cnt;
	if (mask & IBV_QP_RNR_RETRY)
		to->rnr_retry = attr->rnr_retry;
	if (mask & IBV_QP_MAX_QP_RD_ATOMIC)
		to->max_rd_atomic = attr->max_rd_atomic;
	if (mask & IBV_QP_MAX_DEST_RD_ATOMIC)
		to->max_dest_rd_atomic = attr->max_dest_rd_atomic;
}

void ib_connection_linger(struct rc_qp *qp, const struct ib_route *route)
{
	if (!route || !route->link || !path_limits(&route->path).is_lossy)
		return;
	for (unsigned i = 0; i < LINGER_ACKS; i++)
		rc_repeat_ack(qp);
}
