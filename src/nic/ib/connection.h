/* What every adapter's driver does to an RC QP when the program modifies or abandons it. */
#pragma once

#include "nic/ib/port/port.h"

struct ib_connection_limits {
	uint8_t mtu; /* enum ibv_mtu */
	uint8_t read_depth;
};

/* Checks the values that the mask selects. Returns 0 or -EINVAL. */
int ib_connection_check(const struct ib_uverbs_modify_qp *attr, struct ib_connection_limits limits);

/* Copies those that the transport keeps, which leaves the state, the path and the PSNs. */
void ib_connection_apply(struct rc_attr *to, const struct ib_uverbs_modify_qp *attr, uint32_t mask);

/* Before the QP stops answering, so that the loss of its last ACK does not fail its peer. */
void ib_connection_linger(struct rc_qp *qp, const struct ib_route *route);
