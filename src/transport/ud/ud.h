/*
 * InfiniBand's unreliable-datagram transport: single packets to any QP that knows the Q_Key, or to
 * a multicast group. Whatever cannot be delivered is dropped.
 *
 * There is no I/O and no clock here.
 */
#pragma once

#include "transport/ib/unreliable.h"
#include "transport/ud/address_vector.h"

struct ud_qp;

/*
 * Gives the path of a request's copy for the first receiver from `*next` on, and sets `*next` to
 * that receiver; NULL when there are no more. It starts from 0, and a unicast has only that one.
 * The path must last until the next call.
 */
typedef struct path *ud_router(struct ud_qp *qp, const struct ib_request *request, uint32_t *next);

struct ud_qp {
	struct unreliable_qp base;
	ud_router *find_path;

	/* The adapter sets these directly. */
	uint32_t qpn;
	uint32_t qkey;
};

/* `qp` is zeroed. The send queue holds `depth` requests of `sges` SGEs. Returns 0 or -ENOMEM. */
int ud_init(struct ud_qp *qp, const struct unreliable_ops *ops, ud_router *find_path,
	    const struct ib_memory *memory, uint32_t depth, uint32_t sges);

/* A datagram's address takes the place of an RDMA's. The address vector lasts until it is reported.
 */
static inline void ud_address(struct ib_request *request, const struct ud_av *av, uint32_t dest_qpn,
			      uint32_t qkey)
{
	request->remote_address = (uintptr_t)av;
	request->operand = dest_qpn & IB_QPN_MASK;
	request->rkey = qkey;
}

static inline struct ud_av *ud_av_of(const struct ib_request *request)
{
	return pointer_from(request->remote_address);
}

static inline uint32_t ud_dest_qpn_of(const struct ib_request *request)
{
	return (uint32_t)request->operand;
}

/* True if the datagram ends a receive, which `recv_completion` then tells of. An error ends the QP
 * too. */
bool ud_receive(struct ud_qp *qp, const struct ib_packet *packet, const struct ud_av *av,
		struct ib_recv_completion *recv_completion);
