/* Tells the checker why a UC message or a datagram was dropped, which no completion shows. */
#pragma once

#include "nic/ib/port/port.h"
#include "transport/ib/unreliable.h"

/* What the explanations need to know of the QP that the packet was for. Its `check` is set. */
struct ib_addressee {
	const struct nic_qp *qp;
	const struct ib_route *route;
	enum ibv_qp_state state;
	uint32_t dest_qpn;
	uint32_t expected_psn; /* of a UC QP */
	uint32_t qkey;         /* of a UD QP */
	uint16_t pkey;
};

void ib_explain_drop(struct ib_addressee to, const struct ib_packet *packet,
		     struct unreliable_drop drop);

/* A packet is unacceptable if the QP's type, state, peer or P_Key rules it out. */
void ib_explain_unacceptable(struct ib_addressee to, const struct ib_route *from,
			     const struct ib_packet *packet);
