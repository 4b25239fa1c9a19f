/*
 * InfiniBand's unreliable datagram (UD) transport: single packets to any QP whose Q_Key the sender
 * knows, or to a multicast group. There are no responses and no timers, and received PSNs are not
 * checked. There is no I/O and no clock here.
 *
 * ud.c has both roles, ib/unreliable.c has the send queue and the SQE state, and address_vector.c
 * carries the SL and the GRH. A send completes once a copy has left for each receiver.
 *
 * ud_receive() drops a datagram that has the wrong Q_Key, is too long, or finds no receive WQE. The
 * first UD_GRH_SIZE bytes of every receive buffer are reserved for the GRH.
 */
#pragma once

#include "transport/ib/unreliable.h"
#include "transport/ud/address_vector.h"

struct ud_qp;

/*
 * Iterates over a request's receivers. Returns the path to the first receiver numbered `*next` or
 * higher, and sets `*next` to its number; NULL if there are no more. `*next` starts at 0, which is
 * a unicast's only receiver. The path must last until the next call.
 */
typedef struct path *ud_router(struct ud_qp *qp, const struct ib_request *request, uint64_t *next);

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

/*
 * Stores a datagram's destination in the request's RDMA fields. `av` must stay valid until the
 * request is reported.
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

/*
 * True if the datagram completes a receive, which `recv_completion` then describes. If that has an
 * error, the QP must fail too.
 */
bool ud_receive(struct ud_qp *qp, const struct ib_packet *packet, const struct ud_av *av,
		struct ib_recv_completion *recv_completion);
