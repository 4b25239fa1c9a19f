/*
 * The InfiniBand core: QPs, CQs, SRQs, AHs and multicast groups, for any adapter whose driver does
 * that work in software. It has the place that rdmavt has in Linux.
 *
 * An adapter supplies a struct ib_traits: its ring format (queue.h), its addressing, its statuses
 * and its limits. It also turns its own send requests into calls of ib_qp_reserve(),
 * ib_qp_begin() and ib_qp_post(). Nothing in a ring is trusted. The engine's lock guards all of
 * this.
 */
#pragma once

#include "nic/ib/explain.h"
#include "nic/ib/memory.h"
#include "nic/ib/port/port.h"
#include "nic/ib/queue.h"
#include "nic/ib/request.h"
#include "transport/ib/psn.h"
#include "transport/uc/uc.h"
#include "transport/ud/ud.h"

enum {
	IB_PORT_NUMBER = 1,
	IB_MCAST_BUCKET_BITS = 10,
	IB_MCAST_BUCKETS = 1 << IB_MCAST_BUCKET_BITS,
};

/* The core's own counters, numbered from traits->first_counter. */
enum ib_counter {
	IB_COUNT_CQ_OVERRUNS,
	IB_COUNT_QP_ERRORS,
	IB_COUNT_MULTICAST_RX_PKTS,
	IB_COUNT_SENDS,    /* requests that are finished, with any status */
	IB_COUNT_RECEIVES, /* good ones only */
	IB_COUNTER_COUNT,
};

struct ib_cq;
struct ib_device;
struct ib_qp;

/* The destination that an address vector resolves to. */
struct ib_destination {
	struct fabric_address address; /* unused for a multicast group */
	bool is_multicast;
	uint8_t gid_type; /* enum ib_gid_type */
	uint16_t mcast;   /* the group's number: see link/mcast.h */
	struct ud_av av;
	union ibv_gid source_gid; /* on RoCE */
};

/* The adapter-specific parts of the core. Functions that return an int give 0 or -errno. */
struct ib_traits {
	struct ib_ring_format rings;
	uint32_t psn_mask;
	uint8_t max_mtu; /* the largest path MTU that is accepted */
	uint8_t key_tag_bits;
	unsigned hidden_requests;  /* extra send queue entries, for an extension of RC */
	ib_parse_fn *parse_vendor; /* for that extension's opcodes; may be NULL */
	unsigned first_counter;
	const char *max_qp_wr_note; /* follows that limit in a refusal */
	/* Gives the status of a failed receive. */
	enum ibv_wc_status (*receive_status)(enum ib_status status);

	/* Where rdmavt differs from the InfiniBand specification. */
	bool checks_whole_receives; /* a bad SGE fails a receive even if the message ends before it
				     */
	bool drops_long_messages;   /* on UC and UD, rather than failing the receive */
	bool invalidates_regions; /* a send with invalidate ends an ordinary MR, and never fails */
	bool refuses_mcast_in_reset;
	bool has_loopback; /* see loopback.c */

	/* A QP number encodes its process's slot on the adapter. */
	unsigned slot_count;
	uint32_t qps_per_slot; /* a power of two */
	uint32_t (*first_qpn_of_slot)(unsigned slot);
	unsigned (*slot_of_qpn)(uint32_t qpn); /* slot_count or more if no process can have it */

	/* A multicast member's host, as a number of up to 40 bits, and the way back. */
	uint64_t (*number_host)(const struct ib_device *device);
	struct fabric_address (*locate_host)(const struct ib_device *device, uint64_t number);

	/* Checks and resolves the address vector of an AH, or of a connected QP. */
	int (*resolve)(const struct ib_device *device, const struct ib_uverbs_qp_dest *dest,
		       bool is_for_ah, struct ib_destination *destination);

	/* The rest may be NULL. */

	/* Rounds a new QP's capacities up to what it will have. */
	void (*round_up)(struct ibv_qp_cap *cap);
	/* Called after a QP's attributes are copied to its transport, and may adjust the copies. */
	void (*on_attributes)(struct ib_qp *qp);
	/* Called when an RC QP enters RTR, and each time that it enters RTS. */
	void (*on_ready)(struct ib_qp *qp);
	/* Changes a CQE before it is published. `request` is NULL for a receive. */
	void (*amend_cqe)(const struct ib_cq *cq, struct ib_uverbs_wc *wc,
			  const struct ib_request *request);
	/* Turns an arriving datagram's `av` into what its receiver is to see. False drops it. */
	bool (*amend_av)(const struct ib_route *from, const struct ib_packet *packet,
			 struct ud_av *av);
	/*
	 * Set if sends are posted to rings. Takes what it can of them from qp->sends, and is called
	 * again if it sets qp->awaits_fetch, once no request is left in the transport.
	 */
	void (*fetch_sends)(struct ib_qp *qp);
};

/* Freed once the program has destroyed it and no queued request uses it. */
struct ib_ah {
	struct nic_ah base;
	unsigned users;
	uint32_t number; /* for an adapter whose WQEs name AHs by number */
	struct ib_destination destination;
};

enum ib_arming {
	IB_UNARMED,
	IB_ARMED_FOR_SOLICITED,
	IB_ARMED,
};

struct ib_cq {
	struct nic_cq base;
	struct ib_queue queue;
	uint8_t arming; /* enum ib_arming */
	bool has_overrun;
	bool has_timestamps;
	bool is_mapped; /* the program was given the ring, and polls it directly */
	struct nic_listener *listener;
};

struct ib_srq {
	struct nic_srq base;
	struct ib_domain domain;
	struct ib_queue queue;
	uint32_t limit; /* 0 once it has been reached */
	struct nic_listener *listener;
};

struct ib_qp {
	struct nic_qp base;
	struct ib_device *device;
	struct ib_domain domain;
	struct ib_cq *send_cq;
	struct ib_cq *recv_cq;
	struct ib_srq *srq;
	struct ib_queue receives; /* unused if the QP has an SRQ */
	struct ib_queue sends;    /* unused unless the adapter has traits->fetch_sends */
	struct nic_listener *listener;
	/*
	 * For RC and UC, the route to the peer, from RTR on. For UD, the route that was last used.
	 */
	struct ib_route *route;

	enum ibv_qp_state state;
	uint32_t sends_queued;
	bool sq_sig_all;
	bool has_raised_comm_est;
	bool is_draining;
	bool awaits_fetch;
	uint8_t gid_type; /* enum ib_gid_type */
	/* Errors found inside a transport's callback. ib_qp_progress() handles them afterwards. */
	bool must_fail;
	bool has_lost_completion;
	union ibv_gid source_gid; /* on RoCE, the address that its path starts from */
	/* A send with invalidate has named `bad_key`, and its receive is yet to be reported. */
	bool has_bad_key;
	uint32_t bad_key;
	uint16_t mcast_count; /* how many multicast groups the QP is attached to */

	struct ib_uverbs_modify_qp attr; /* the last value set for each attribute */
	union {
		struct rc_qp rc;
		struct unreliable_qp unreliable; /* the common first member of `uc` and `ud` */
		struct uc_qp uc;
		struct ud_qp ud;
	};
	struct ib_sge receive_sges[]; /* of the receive in progress */
};

struct ib_device {
	struct nic base;
	const struct ib_traits *traits;
	struct ib_uverbs_query_device_resp limits; /* as reported */
	uint8_t mtu;                               /* the port's active MTU: enum ibv_mtu */
	struct ib_port port;                       /* opened when the first QP is created */
	uint32_t first_qpn;
	struct id_table qps;
	struct mr_table mrs;
	struct id_table windows; /* see window.h */
	uint32_t first_window_number;
	struct list mcasts[IB_MCAST_BUCKETS]; /* by LID */
	struct list mcasts_by_gid[IB_MCAST_BUCKETS];
	uint32_t mcast_count;
};

static inline struct ib_device *ib_device_of(const struct nic_context *context)
{
	return container_of(context->nic, struct ib_device, base);
}

static inline void ib_device_count(struct ib_device *device, enum ib_counter counter)
{
	nic_counters(&device->base)->value[device->traits->first_counter + counter]++;
}

/* The QP's id in device->qps. A number that is outside this process's range gives an unused id. */
static inline uint32_t ib_qp_id(const struct ib_device *device, uint32_t qpn)
{
	uint32_t index = qpn - device->first_qpn;

	return index < device->traits->qps_per_slot
		       ? (index - device->base.first_qp_index) & (device->traits->qps_per_slot - 1)
		       : index;
}

static inline struct ib_qp *ib_find_qp(const struct ib_device *device, uint32_t qpn)
{
	return id_table_find(&device->qps, ib_qp_id(device, qpn));
}

static inline void ib_raise(struct nic_listener *listener, enum ibv_event_type event)
{
	listener->on_async_event(listener, event);
}

/* The fields of a receive completion that describe the sender and the path. */
struct ib_origin {
	uint32_t qpn;
	uint32_t flags; /* IBV_WC_GRH or IBV_WC_WITH_INV */
	uint16_t lid;
	uint8_t service_level;
	uint8_t port_number; /* given only for a datagram */
};

/* completion.c: each of these may set qp->must_fail. */
void ib_complete_send(struct ib_qp *qp, const struct ib_request *request, enum ib_status status);
void ib_complete_receive(struct ib_qp *qp, const struct ib_recv_completion *recv_completion,
			 const struct ib_origin *origin);
/* As ib_complete_receive(), for a connected QP, whose attributes give the origin. */
void ib_complete_message(struct ib_qp *qp, const struct ib_recv_completion *recv_completion,
			 unsigned flags);

/* receive_queue.c */
enum ib_status ib_take_receive(struct ib_qp *qp, struct ib_receive *receive);
void ib_flush_receives(struct ib_qp *qp);
void ib_discard_receives(struct ib_qp *qp);

/* qp_states.c: the states of a QP of any type. */
int ib_qp_init_transport(struct ib_qp *qp);
void ib_qp_free_transport(struct ib_qp *qp);
/* Copies qp->attr and qp->route to the QP's transport. */
void ib_qp_apply_attributes(struct ib_qp *qp);
/* The caller has checked the transition. */
void ib_qp_set_state(struct ib_qp *qp, enum ibv_qp_state state);
/*
 * Handles a pending error or the end of an SQ drain. Call it after a series of completions, and not
 * from the transport's other callbacks.
 */
void ib_qp_progress(struct ib_qp *qp);

/* reliable.c and unreliable.c: the transports' callbacks. */
extern const struct rc_ops ib_rc_ops;
extern const struct unreliable_ops ib_unreliable_ops;
struct path *ib_find_datagram_path(struct ud_qp *ud, const struct ib_request *request,
				   uint64_t *next);
void ib_ah_put(struct ib_ah *ah);

/* loopback.c: for an adapter with has_loopback. */
bool ib_is_loopback(const struct ib_route *route);
/* Answers an RC request from the adapter's own address that no QP will take. */
void ib_loopback_refuse(struct ib_route *from, const struct ib_packet *request);
/* For an IB_NAK_NO_QP. Returns false unless it came from the adapter's own address. */
bool ib_loopback_take_refusal(struct ib_route *from, const struct ib_packet *packet);
/* After sending with no usable link: fails the request if no process has the peer's slot. */
void ib_loopback_check_peer(struct ib_qp *qp);

/* receive.c */
extern const struct ib_port_ops ib_device_port_ops;

/* multicast.c */
struct ib_mcast {
	struct list in_bucket;
	struct list in_gid_bucket;
	struct nic_mcast name;
	unsigned qp_count;
	struct ib_qp *qps[];
};

int ib_attach_mcast(struct nic_qp *qp, const struct nic_mcast *name);
int ib_detach_mcast(struct nic_qp *qp, const struct nic_mcast *name);
void ib_detach_all_mcasts(struct ib_qp *qp);
struct ib_mcast *ib_find_mcast(struct ib_device *device, const struct nic_mcast *name);

/* Finds the next process, from `*next` on, that has joined the group `mcast`. See ud_router. */
bool ib_find_member(struct ib_device *device, uint16_t mcast, uint64_t *next,
		    struct fabric_address *address, unsigned *slot);

static inline struct ib_qp *ib_qp_of(struct nic_qp *qp)
{
	return container_of(qp, struct ib_qp, base);
}

/* The P_Key table has the default partition at index 0, and empty entries after it. */
static inline uint16_t ib_pkey_of(const struct ib_qp *qp)
{
	return qp->attr.pkey_index ? 0 : IB_DEFAULT_PKEY;
}

/* Reserves a send request for the adapter to fill in and post. Returns NULL if there is no room. */
static inline struct ib_request *ib_qp_reserve(struct ib_qp *qp, unsigned sge_count)
{
	return request_queue_reserve(qp->base.type == IBV_QPT_RC ? &qp->rc.requester.queue
								 : &qp->unreliable.queue,
				     sge_count);
}

/* Addresses a UD request, which takes a reference to the AH. */
static inline void ib_request_set_ah(struct ib_request *request, struct ib_ah *ah,
				     uint32_t dest_qpn, uint32_t qkey)
{
	ah->users++;
	ud_address(request, &ah->destination.av,
		   ah->destination.is_multicast ? IB_MULTICAST_QPN : dest_qpn, qkey);
}

/* The first half of posting. `details` is for the checker, and this fills in its dest_qpn. */
static inline void ib_qp_begin(struct ib_qp *qp, struct ib_request *request,
			       struct ib_request_details *details)
{
	details->dest_qpn =
		qp->base.type == IBV_QPT_UD ? ud_dest_qpn_of(request) : qp->attr.dest_qp_num;
	request->status |= (uint8_t)ib_request_begin(&qp->device->base, &qp->base, request, details,
						     qp->state == IBV_QPS_ERR);
	qp->sends_queued++;
}

/* The second half. Call ib_qp_send() after a series of these. */
static inline void ib_qp_post(struct ib_qp *qp, struct ib_request *request)
{
	if (qp->base.type == IBV_QPT_RC)
		rc_post(&qp->rc, request);
	else
		request_queue_push(&qp->unreliable.queue, request);
}

/* Has the transport send what was posted. */
static inline void ib_qp_send(struct ib_qp *qp)
{
	if (qp->base.type == IBV_QPT_RC)
		rc_doorbell(&qp->rc);
	else
		unreliable_doorbell(&qp->unreliable);
}

/* For explain.h. */
static inline struct ib_addressee ib_addressee_of(const struct ib_qp *qp)
{
	return (struct ib_addressee){
		.qp = &qp->base,
		.route = qp->route,
		.state = qp->state,
		.dest_qpn = qp->attr.dest_qp_num,
		.expected_psn = qp->base.type == IBV_QPT_UC ? qp->uc.expected_psn : 0,
		.qkey = qp->base.type == IBV_QPT_UD ? qp->ud.qkey : 0,
		.pkey = ib_pkey_of(qp),
	};
}
