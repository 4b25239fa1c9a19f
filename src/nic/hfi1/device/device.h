/*
 * The hfi1 device: work requests in, completions out. The real one is mostly Linux's rdmavt, whose
 * statuses these are. Nothing in a ring is trusted. The engine's lock guards all of this.
 */
#pragma once

#include "nic/hfi1/abi.h"
#include "nic/hfi1/address.h"
#include "nic/hfi1/counters.h"
#include "nic/hfi1/profile.h"
#include "nic/ib/memory.h"
#include "nic/ib/port.h"
#include "transport/ib/psn.h"
#include "transport/tid/tid.h"
#include "transport/uc/uc.h"
#include "transport/ud/ud.h"

enum {
	HFI1_PORT_NUMBER = 1,
	HFI1_RECEIVE_CONTEXT = 1, /* the first that carries traffic: 0 is for control */
	HFI1_GROUP_BUCKET_BITS = 10,
	HFI1_GROUP_BUCKETS = 1 << HFI1_GROUP_BUCKET_BITS,
};

struct hfi1_pd {
	struct nic_pd base;
	struct ib_domain domain;
};

/* It lasts while the program has it or a queued request uses it. */
struct hfi1_ah {
	struct nic_ah base;
	unsigned users;
	uint16_t dest_lid;
	struct ud_av av;
};

/* A ring and its memory. `index` is the device's own end: the program can overwrite the ring's. */
struct hfi1_queue {
	struct hfi1_ring_view ring;
	uint32_t index;
	struct mapping mapping;
};

enum hfi1_arming {
	HFI1_UNARMED,
	HFI1_ARMED_FOR_SOLICITED,
	HFI1_ARMED,
};

struct hfi1_cq {
	struct nic_cq base;
	struct hfi1_queue queue;
	uint8_t arming; /* enum hfi1_arming */
	bool has_overrun;
	bool is_mapped; /* by the program, which then does its own polling */
	struct nic_listener *listener;
};

struct hfi1_srq {
	struct nic_srq base;
	struct hfi1_queue queue;
	uint32_t limit; /* 0 once it has been reached */
	struct nic_listener *listener;
};

struct hfi1_qp {
	struct nic_qp base;
	struct hfi1_device *device;
	const struct ib_memory *memory;
	struct hfi1_cq *send_cq;
	struct hfi1_cq *recv_cq;
	struct hfi1_srq *srq;
	struct hfi1_queue receives; /* unless it has an SRQ */
	struct nic_listener *listener;
	/* To the peer from RTR on; for UD, to wherever it last sent. */
	struct ib_route *route;

	enum ibv_qp_state state;
	uint32_t sends_queued;
	bool signals_all;
	bool has_heard_peer;
	bool is_draining;
	/* Found out inside a transport's callback. hfi1_qp_progress() acts on it. */
	bool must_fail;
	bool has_lost_completion;
	uint16_t group_count; /* of the multicast groups that it is in */

	struct ib_uverbs_modify_qp attr; /* the latest of each attribute */
	union {
		struct rc_qp rc;
		struct unreliable_qp unreliable; /* the start of both of the next */
		struct uc_qp uc;
		struct ud_qp ud;
	};
	struct ib_sge receive_sges[]; /* of the receive in progress */
};

struct hfi1_device {
	struct nic base;
	struct hfi1_profile profile;
	struct ib_port port; /* open from the first QP on */
	uint32_t first_qpn;
	struct id_table qps;
	struct mr_table regions;
	struct list groups[HFI1_GROUP_BUCKETS]; /* by LID */
	struct list groups_by_gid[HFI1_GROUP_BUCKETS];
	uint32_t group_count;
	uint32_t pd_count;
	uint32_t ah_count;
	uint32_t cq_count;
	uint32_t srq_count;
	struct tid_context tid; /* each process has a receive context of its own */
};

static inline struct hfi1_device *hfi1_device_of(const struct nic_context *context)
{
	return container_of(context->nic, struct hfi1_device, base);
}

static inline void hfi1_count(struct hfi1_device *device, enum hfi1_counter counter,
			      uint64_t amount)
{
	device->base.counters->value[counter] += amount;
}

/* In device->qps. For a number that no QP of this process can have, an id that none has. */
static inline uint32_t hfi1_qp_id(const struct hfi1_device *device, uint32_t qpn)
{
	uint32_t index = qpn - device->first_qpn;

	return index < HFI1_MAX_QP ? (index - device->base.first_qp_index) % HFI1_MAX_QP : index;
}

static inline struct hfi1_qp *hfi1_find_qp(const struct hfi1_device *device, uint32_t qpn)
{
	return id_table_find(&device->qps, hfi1_qp_id(device, qpn));
}

static inline void hfi1_raise(struct nic_listener *listener, enum ibv_event_type event)
{
	listener->on_async_event(listener, event);
}

/* queue.c */
/* Makes a ring of that shape. Returns 0 or -errno. */
int hfi1_queue_create(struct nic_context *context, struct hfi1_ring_view shape,
		      struct hfi1_queue *queue);
void hfi1_queue_destroy(struct nic_context *context, struct hfi1_queue *queue);
/* How many entries lie between two indices. None, if the program has put either out of range. */
uint32_t hfi1_queue_span(const struct hfi1_queue *queue, uint32_t tail, uint32_t head);
/* Copies `count` entries from `tail` on to the start of an empty ring, and publishes them. */
void hfi1_queue_copy(struct hfi1_queue *to, const struct hfi1_queue *from, uint32_t tail,
		     uint32_t count);

/* What a receive's completion tells of the way that its message came. */
struct hfi1_origin {
	uint32_t qpn;
	uint32_t flags; /* IBV_WC_GRH or IBV_WC_WITH_INV */
	uint16_t lid;
	uint8_t service_level;
	uint8_t port_number; /* given only for a datagram */
};

/* completion.c: each of these may set qp->must_fail. */
void hfi1_complete_send(struct hfi1_qp *qp, const struct ib_request *request, enum ib_status fault);
void hfi1_complete_receive(struct hfi1_qp *qp, const struct ib_recv_completion *recv_completion,
			   const struct hfi1_origin *origin);
/* The same, on a connected QP. */
void hfi1_complete_message(struct hfi1_qp *qp, const struct ib_recv_completion *recv_completion,
			   unsigned flags);

/* receive_queue.c */
enum ib_status hfi1_take_receive(struct hfi1_qp *qp, struct ib_receive *receive);
void hfi1_flush_receives(struct hfi1_qp *qp);
void hfi1_discard_receives(struct hfi1_qp *qp);

/* send_queue.c */
int hfi1_post_send(struct nic_qp *qp, const struct ibv_send_wr *wr, struct nic_ah *ah);
void hfi1_ring(struct nic_qp *qp);

/* queue_pair.c: the states of a QP of any type. */
int hfi1_qp_init_transport(struct hfi1_qp *qp);
void hfi1_qp_free_transport(struct hfi1_qp *qp);
/* Has the transport follow qp->attr and qp->route. */
void hfi1_qp_apply_attributes(struct hfi1_qp *qp);
/* For a transition that has been checked. */
void hfi1_qp_set_state(struct hfi1_qp *qp, enum ibv_qp_state state);
/* After a run of completions, outside the transport's other callbacks. */
void hfi1_qp_progress(struct hfi1_qp *qp);

/* reliable.c and unreliable.c: the transports' callbacks. */
extern const struct rc_ops hfi1_rc_ops;
extern const struct unreliable_ops hfi1_unreliable_ops;
struct path *hfi1_find_datagram_path(struct ud_qp *ud, const struct ib_request *request,
				     uint32_t *next);
void hfi1_ah_put(struct hfi1_ah *ah);

/* explain.c: for a checked QP. An unacceptable packet is one that the QP may not have at all. */
void hfi1_explain_drop(const struct hfi1_qp *qp, const struct ib_packet *packet,
		       struct unreliable_drop drop);
void hfi1_explain_unacceptable(const struct hfi1_qp *qp, const struct ib_route *from,
			       const struct ib_packet *packet);

/* sample.c */
void hfi1_sample_qp(struct nic_qp *base, struct nic_qp_sample *sample);

/* arrivals.c */
extern const struct ib_port_ops hfi1_port_ops;

/* multicast.c */
struct hfi1_group {
	struct list in_bucket;
	struct list in_gid_bucket;
	struct nic_group name;
	unsigned qp_count;
	struct hfi1_qp *qps[HFI1_MAX_GROUP_QPS];
};

int hfi1_attach_group(struct nic_qp *qp, const struct nic_group *name);
int hfi1_detach_group(struct nic_qp *qp, const struct nic_group *name);
void hfi1_detach_all_groups(struct hfi1_qp *qp);
struct hfi1_group *hfi1_find_group(struct hfi1_device *device, const struct nic_group *name);

/* A process on the fabric. */
struct hfi1_peer {
	uint16_t lid;
	unsigned slot;
};

/* As ud_router, for the processes that have a QP in a group with that LID. */
bool hfi1_find_member(struct hfi1_device *device, uint16_t group_lid, uint32_t *next,
		      struct hfi1_peer *member);

static inline struct ib_route *hfi1_route_to(struct hfi1_device *device, struct hfi1_peer peer)
{
	const struct fabric_address address = hfi1_address_of_lid(peer.lid);

	return ib_route_get(&device->port, &address, peer.slot);
}

static inline struct hfi1_qp *hfi1_qp_of(struct nic_qp *qp)
{
	return container_of(qp, struct hfi1_qp, base);
}

/* The table has the default partition, and then empty entries. */
static inline uint16_t hfi1_pkey_of(const struct hfi1_qp *qp)
{
	return qp->attr.pkey_index ? 0 : IB_DEFAULT_PKEY;
}

static inline const struct ib_memory *hfi1_memory_of(const struct nic_pd *pd)
{
	return &container_of(pd, struct hfi1_pd, base)->domain.memory;
}
