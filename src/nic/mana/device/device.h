/*
 * The MANA device: WQEs in, CQEs out, with the RC or UC transport between. Its queues are the
 * program's memory, so it trusts nothing in them. The engine's lock guards all of this.
 */
#pragma once

#include "nic/ib/memory.h"
#include "nic/ib/port/port.h"
#include "nic/ib/request.h"
#include "nic/mana/device/ring.h"
#include "nic/mana/limits.h"
#include "transport/uc/uc.h"

/* From the top, a QP number has the process's slot plus 1, the QP's index, and the queue's role. */
enum {
	MANA_QPN_INDEX = 0x00fffc,
	MANA_QPN_SLOT = 0xff0000,
	MANA_SLOTS = 255,
	MANA_SHORT_PDNS = 1 << 16,
};

static_assert((MANA_MAX_QP - 1) * (MANA_ID_ROLE + 1) == MANA_QPN_INDEX, "every QP has an index");

struct mana_context {
	struct mapping doorbells;
	struct list cqs;
};

struct mana_cq {
	struct nic_cq base;
	struct mana_context *context;
	struct list in_context;
	struct mana_cqe *entries;
	uint32_t depth;    /* a power of two; the entries fill whole pages */
	uint32_t produced; /* starts at the depth, as the provider's own count does */
	uint32_t id;

	struct list reported_qps; /* their last MANA_CQE_ARMED may be unread; oldest first */
	unsigned waiting_qps;     /* how many of those have more sends to report */
	struct engine_watch report_watch;

	struct nic_listener *listener; /* NULL without a channel */
	bool is_armed;
	uint32_t produced_at_event;
	struct engine_watch arm_watch; /* polls the doorbell, if arming is not reported */
};

/* A position in the send queue, between two requests. */
struct mana_progress {
	uint32_t index;
	uint32_t psn; /* the last PSN of the request before it */
};

/* The error to report on the send or the receive side of a QP. */
struct mana_side_error {
	uint16_t code; /* enum mana_vendor_error, for the oldest request */
	bool has_work; /* the device has fetched a request and not completed it */
	bool is_reported;
};

/* What is known of a UC QP's send ring, which has no rollback block. */
struct mana_uc_sends {
	uint32_t next_psn;       /* of the next WQE */
	uint32_t unreported_psn; /* the first of the oldest request that no CQE has covered */
	uint32_t doorbell_index; /* the furthest producer index seen in a doorbell */
	bool is_fetching;
	bool has_ended; /* the provider can post no more, so every WQE is whole */

	/* For a next WQE that is not known to be whole. */
	bool looked_whole;
	uint64_t fetch_at_ns; /* 0 until it has been seen */
};

struct mana_send_queue {
	struct mana_ring ring;
	struct mana_ring reads;         /* only on RC */
	struct mana_rollback *rollback; /* only on RC */
	struct mana_cq *cq;
	uint32_t open_units;     /* 0 before RTS, and then all of the ring's */
	uint32_t mtu_field;      /* what MANA_WQE_MTU must hold, in its place */
	bool is_backlogged;      /* the transport had no room for the next WQE */
	uint16_t malformed_code; /* the vendor error of a bad WQE, after which fetching stops */

	struct mana_progress finished;
	struct mana_progress reported;
	uint32_t signals_in_flight;
	uint32_t retired_at_report; /* rollback->left, when a report was last written */
	bool has_unreported_signal;
	bool is_waiting; /* counted in cq->waiting_qps */
	struct list in_reported_qps;
	struct mana_side_error error;
	struct mana_uc_sends uc;
};

/* A cached count of the posted receives, starting at ring index `first`. */
struct mana_receive_count {
	uint32_t first;
	uint32_t units;
	uint32_t receives;
};

struct mana_receive_queue {
	struct mana_ring ring;
	struct mana_cq *cq;
	bool writes_control_last; /* the provider has promised NIC_REPORTS_RECEIVES */
	uint32_t doorbell_index;  /* the furthest producer index seen in a doorbell */
	bool repeat_pending;
	struct mana_cqe repeat;
	uint64_t flush_at_ns; /* in ERR, when a WQE that may be half posted can be flushed */
	struct mana_side_error error;
	struct ib_sge sges[MANA_MAX_RECV_SGE];
	struct mana_receive_count counted;
};

struct mana_qp {
	struct nic_qp base;
	struct mana_device *device;
	struct mana_context *context;
	struct ib_route *route; /* from RTR on */
	uint8_t gid_index;
	union ibv_gid gid; /* what that entry held at RTR */
	struct ib_domain domain;
	enum ibv_qp_state state;
	/* As last set by modify_qp; `state` may since have become ERR. */
	enum ibv_qp_state commanded_state;
	struct mana_send_queue sq;
	struct mana_receive_queue rq;
	struct rc_qp rc; /* on a UC QP it stays idle, and only holds the attributes */
	struct uc_qp uc;

	struct nic_listener *listener;
	bool reports_doorbells; /* the provider has promised NIC_REPORTS_POSTS */
	struct engine_watch watch;
	struct timer recheck_timer;
	uint64_t recheck_interval_ns;
	struct list in_device;
};

struct mana_device {
	struct nic base;
	struct ib_port port;
	struct mr_table mrs;
	struct id_table cqs;
	unsigned qp_count;
	uint32_t next_qp_index;
	struct list qp_list;
	uint64_t short_pdns[MANA_SHORT_PDNS / 64]; /* a bit for each that this process has */
	struct mana_qp *qps[MANA_MAX_QP];
};

/* How long a thread that is in the middle of posting a receive is given to finish. */
#define MANA_POST_GRACE_NS (5 * NS_PER_MS)

static inline struct mana_qp *mana_qp_of_rc(struct rc_qp *rc)
{
	return container_of(rc, struct mana_qp, rc);
}

static inline bool mana_is_uc(const struct mana_qp *qp)
{
	return unlikely(qp->base.type == IBV_QPT_UC);
}

/* Send and receive queues have separate id spaces, so a QP's ids differ only in their role. */
static inline uint32_t mana_queue_id(const struct mana_qp *qp, unsigned role)
{
	return qp->base.qpn | role;
}

static inline _Atomic uint64_t *mana_doorbell(const struct mana_context *context,
					      enum mana_doorbell offset)
{
	return (_Atomic uint64_t *)context->doorbells.memory + offset / sizeof(uint64_t);
}

/* The context's QP that a send or receive doorbell names, or NULL. Gives the producer index too. */
static inline struct mana_qp *mana_read_doorbell(const struct mana_qp *qp,
						 enum mana_doorbell offset, uint32_t *index)
{
	/* The acquire makes visible the WQEs before the doorbell's index. */
	uint64_t doorbell =
		atomic_load_explicit(mana_doorbell(qp->context, offset), memory_order_acquire);
	uint32_t id = field_get(MANA_DOORBELL_ID, (uint32_t)doorbell);
	struct mana_qp *named = qp->device->qps[field_get(MANA_QPN_INDEX, id)];

	*index = (uint32_t)(doorbell >> 32) / MANA_UNIT;
	return named && named->base.qpn == id && named->context == qp->context ? named : NULL;
}

/* queue_pair.c */
extern const struct ib_port_ops mana_port_ops;
/* The caller has set the QP's queues and PD. Returns 0 or -ENOMEM. */
int mana_qp_init(struct mana_qp *qp);
/* After this, the device writes nothing more for the QP. */
void mana_qp_free(struct mana_qp *qp);
/* The changes of state: to RESET, RTR, RTS and ERR. */
void mana_qp_reset(struct mana_qp *qp);
void mana_qp_start_responder(struct mana_qp *qp, struct ib_route *route, uint32_t psn);
void mana_qp_start_requester(struct mana_qp *qp, uint32_t psn);
void mana_qp_disable(struct mana_qp *qp);
/* Fetches new send WQEs, or in ERR writes error CQEs. Returns whether it did any work. */
bool mana_qp_serve(struct mana_qp *qp);
/* Sets a timer that calls mana_qp_serve() after the delay. */
void mana_qp_recheck_after(struct mana_qp *qp, uint64_t delay_ns);

/* unreliable.c */
int mana_uc_init(struct mana_qp *qp, uint32_t depth, uint32_t sges);
/* Gives the UC transport the QP's route, and the attributes in qp->rc.attr. */
void mana_uc_configure(struct mana_qp *qp);
/* For a packet of any service but RC. `qp` may be NULL. */
void mana_uc_receive(struct mana_qp *qp, const struct ib_route *from,
		     const struct ib_packet *packet);
/* Fetches send WQEs, sends them, and fails the QP if one fails. Returns whether it fetched any. */
bool mana_uc_fetch(struct mana_qp *qp);
/* Reports the fetched requests, and any receive that has been taken, as flushed. */
void mana_uc_flush(struct mana_qp *qp);

/* uc_send_ring.c */
/* Whether the next WQE is fully written. If that is in doubt, it sets a timer to serve the QP. */
bool mana_uc_has_wqe(struct mana_qp *qp);

/* send_queue.c and send_report.c are for RC. */
bool mana_sq_has_wqe(const struct mana_send_queue *sq);
bool mana_sq_fetch(struct mana_qp *qp);

void mana_sq_on_sent(struct rc_qp *rc, const struct ib_request *request, enum ib_status status);
/* Writes a CQE for the finished sends, now or once the QP's previous one has been consumed. */
void mana_sq_report(struct mana_qp *qp);
/* Writes the last such CQE of a QP in error, without waiting for the previous one. */
void mana_sq_report_finally(struct mana_qp *qp);
void mana_sq_unlink_from_cq(struct mana_send_queue *sq);
bool mana_cq_report_sends(struct engine_watch *watch);

/* receive_queue.c */
enum ib_status mana_rq_take(struct rc_qp *rc, struct ib_receive *receive);
void mana_rq_on_received(struct rc_qp *rc, const struct ib_recv_completion *recv_completion);
/*
 * Records the producer index in the context's receive doorbell, before another queue overwrites it.
 */
void mana_rq_sample_doorbell(const struct mana_qp *qp);
/*
 * Whether another thread could poll a CQE for the next WQE before the ibv_post_recv() that wrote
 * the WQE has returned. The WQE must exist.
 */
bool mana_rq_may_race(struct mana_qp *qp);
void mana_rq_repeat(struct mana_receive_queue *rq);

/* sample.c */
void mana_sample_qp(struct nic_qp *base, struct nic_qp_sample *sample);

/* errors.c */
void mana_note_send_error(struct mana_qp *qp, enum ib_status status);
void mana_note_receive_error(struct mana_qp *qp, enum ib_status status);
/* Puts the QP in error. `is_reported` tells whether a request or a receive has the error noted. */
void mana_on_failed(struct rc_qp *rc, enum rc_side side, enum ib_status status, bool is_reported);
/* Writes the error CQEs that are due. Returns whether it wrote any. */
bool mana_report_errors(struct mana_qp *qp);

/* completion_queue.c */
/* `cqe->owner` names the queue; the lap is added. */
void mana_cq_post(struct mana_cq *cq, const struct mana_cqe *cqe);
void mana_cq_arm(struct mana_cq *cq);
bool mana_cq_look_for_arming(struct engine_watch *watch);
/*
 * Treats the CQ as armed if the program has read all its events. For a CQ whose arming is not
 * reported, and whose doorbell may have been overwritten.
 */
void mana_cq_infer_arming(struct mana_cq *cq);
