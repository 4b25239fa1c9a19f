/* RC connection attributes and teardown, shared by every driver that has RC QPs. */
#pragma once

#include "nic/ib/port/port.h"

struct ib_connection_limits {
	uint8_t mtu; /* enum ibv_mtu */
	uint8_t max_rd_atomic;
};

/* Checks the values that the mask selects. Returns 0 or -EINVAL. */
int ib_connection_check(const struct ib_uverbs_modify_qp *attr, struct ib_connection_limits limits);

/* Copies the attributes that `mask` selects to the transport, except the state, path and PSNs. */
void ib_connection_apply(struct rc_attr *to, const struct ib_uverbs_modify_qp *attr, uint32_t mask);

/*
 * Call before the QP stops responding. On a lossy link this repeats the QP's last ACK, so that the
 * loss of that ACK does not fail the peer's request.
 */
void ib_connection_linger(struct rc_qp *qp, const struct ib_route *route);
