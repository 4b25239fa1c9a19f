/* What a program has told a QP about its connection, as far as the two ends must agree on it. */
#pragma once

#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>

#include "rundir/address.h"

struct qp_settings {
	uint32_t peer_qpn;
	uint32_t sq_psn;
	uint32_t rq_psn;
	uint32_t access;
	uint8_t type;  /* enum ibv_qp_type */
	uint8_t state; /* enum ibv_qp_state */
	uint8_t path_mtu;
	uint8_t max_rd_atomic;
	uint8_t max_dest_rd_atomic;
	uint8_t timeout;
	uint8_t retry_cnt;
	bool has_peer;
	bool was_reset; /* after it had a peer */
	struct fabric_address peer;
};

/* Call once the driver has accepted the change. `peer` is NULL unless the QP is connected. */
void qp_settings_change(struct qp_settings *settings, const struct ib_uverbs_modify_qp *attr,
			const struct fabric_address *peer);

static inline bool qp_settings_lead_to(const struct qp_settings *settings,
				       const struct fabric_address *address, uint32_t qpn)
{
	return settings->has_peer && settings->peer_qpn == qpn &&
	       fabric_address_equal(&settings->peer, address);
}
