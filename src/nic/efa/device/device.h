/*
 * The EFA device: WQEs in, CQEs out. It shares with a provider only the rings and doorbells, so it
 * serves whoever writes them, and trusts nothing in them. The engine's lock guards all of this.
 */
#pragma once

#include <stdatomic.h>

#include "engine/work.h"
#include "link/read_span.h"
#include "nic/core/mr.h"
#include "nic/core/request.h"
#include "nic/efa/counters.h"
#include "nic/efa/profile.h"
#include "nic/efa/rings.h"
#include "transport/srd/srd.h"

/* A QP number is the process's slot on the adapter, then the QP's index in the process. */
enum {
	EFA_QPN_INDEX_BITS = 8,
	EFA_SLOTS = 1 << (16 - EFA_QPN_INDEX_BITS),
	EFA_GID_SIZE = 16,
};

static_assert(EFA_MAX_QP == 1 << EFA_QPN_INDEX_BITS, "providers find a QP by its low bits");

/* Another adapter, or this one. It lasts while an AH or a peer refers to it. */
struct efa_host {
	struct list in_device;
	struct fabric_address address;
	unsigned users;
	struct list ahs;                     /* at most one for each PD */
	struct efa_peer *senders[EFA_SLOTS]; /* by slot: the peer to send through */
};

/* A process on that adapter. It lasts as long as its link. */
struct efa_peer {
	struct efa_device *device;
	struct efa_host *host;
	struct link *link;
	uint64_t known_qps[EFA_MAX_QP / 64]; /* a bit for each index that was sent to */
	struct srd_flow flow;
};

struct efa_pd {
	struct nic_pd base;
	uint32_t pdn;
};

/* One for each PD and GID, however many the program has asked for. */
struct efa_ah {
	struct nic_ah base;
	struct efa_host *host;
	struct list in_host;
	uint32_t ahn;
	unsigned users;
};

struct efa_sub_cq {
	uint8_t *entries;
	uint32_t produced;
	unsigned queues; /* how many work queues complete here */
};

struct efa_cq {
	struct nic_cq base;
	struct efa_device *device;
	struct efa_sub_cq subs[EFA_MAX_SUB_CQS];
	uint32_t entry_size;
	uint32_t produced; /* over all sub-CQs */
	uint32_t events;
	uint32_t index;
	bool reports_sgid;
	bool has_channel;
	bool is_armed;
	bool is_watched; /* nobody tells us of arming, so it is inferred */
	bool is_exposed;
	struct nic_listener *listener;
	struct engine_watch watch;
	struct mapping ring;
	struct mapping doorbell;
};

/* A WQE, from when it is fetched until it completes. */
struct efa_work {
	struct efa_qp *qp;
	struct efa_peer *peer; /* NULL while the transport does not have it */
	struct efa_work *next_free;
	uint16_t req_id;
	uint16_t req_id_ex[3];
	uint16_t ahn;
	uint8_t op;
	bool wants_completion;
	uint32_t lkeys[SRD_REQUEST_PARTS]; /* 0 for none */
	struct srd_request request;
	uint8_t inline_data[EFA_WQE_INLINE_WIDE];
};

struct efa_work_queue {
	struct mapping ring;
	struct mapping doorbell;
	uint32_t depth; /* in ring entries: a power of two, or 0 */
	uint16_t fetched;
	struct efa_cq *cq;
	struct efa_sub_cq *sub_cq;
};

struct efa_qp {
	struct nic_qp base;
	struct efa_device *device;
	enum ibv_qp_state state;
	bool is_srd;
	bool takes_unsolicited;
	uint8_t rnr_retry;
	uint32_t qkey;
	uint32_t wqe_size;
	struct efa_work_queue sq;
	struct efa_work_queue rq;

	struct efa_work *works; /* sq.depth of them, touched only as needed */
	struct efa_work *free_works;
	uint32_t works_touched;
	uint32_t works_in_use;
	struct engine_watch watch; /* started if nobody tells us of doorbells */

	enum ibv_qp_state commanded_state; /* the device may since have gone to ERR by itself */
	uint32_t sq_psn;
	struct read_span read_from;
};

struct efa_held_cqe {
	struct efa_work_queue *queue;
	struct efa_cqe cqe;
};

struct efa_device {
	struct nic base;
	struct efa_profile profile;
	struct id_table pds;
	struct id_table ahs;
	struct id_table cqs;
	struct id_table qps;
	struct mr_table mrs;
	struct list hosts;
	bool is_port_open; /* from the first QP on */
	struct port port;

	/* A program may exit as soon as it sees a receive, so these wait until the ACK is out. */
	unsigned held_count;
	struct efa_held_cqe held[PORT_BATCH_LIMIT];
};

static inline struct efa_device *efa_device_of(const struct nic_context *context)
{
	return container_of(context->nic, struct efa_device, base);
}

/* In device->qps. */
static inline uint32_t efa_qp_id(const struct efa_device *device, uint32_t qpn)
{
	return (qpn - device->base.first_qp_index) % EFA_MAX_QP;
}

static inline struct efa_peer *efa_peer_of(struct srd_flow *flow)
{
	return container_of(flow, struct efa_peer, flow);
}

static inline void efa_count(struct efa_device *device, enum efa_counter counter, uint64_t amount)
{
	device->base.counters->value[counter] += amount;
}

/* Acquires the entries that the producer wrote before it. */
static inline uint32_t efa_read_doorbell(const struct mapping *doorbell)
{
	return atomic_load_explicit((_Atomic uint32_t *)doorbell->memory, memory_order_acquire);
}

/* peer.c: the way to other processes. */
int efa_open_port(struct efa_device *device);
struct efa_host *efa_host_get(struct efa_device *device, const uint8_t gid[EFA_GID_SIZE]);
void efa_host_put(struct efa_host *host);
struct efa_ah *efa_host_find_ah(const struct efa_host *host, const struct nic_pd *pd);
/* NULL only for lack of memory. */
struct efa_peer *efa_peer_for(struct efa_device *device, struct efa_host *host, uint16_t qpn);

/* wqe.c: checks a WQE and turns it into a request. Gives the destination on success. */
enum efa_status efa_decode_wqe(const struct efa_qp *qp, const void *slot, struct efa_work *work,
			       struct efa_host **host);

/* send_queue.c */
bool efa_sq_fetch(struct efa_qp *qp);
void efa_sq_on_complete(struct srd_flow *flow, struct srd_request *request, enum srd_status status);
void efa_sq_flush(struct efa_qp *qp);
void efa_sq_discard(struct efa_qp *qp);
/* Fails the requests that use something which is about to go. */
void efa_sq_forget_ah(struct efa_device *device, const struct efa_ah *ah);
void efa_sq_forget_mr(struct efa_device *device, const struct nic_mr *mr);
/* For an MR's pin: requests keep the addresses of their buffers. */
void efa_sq_follow_mr(struct pin *pin, intptr_t shift);

/* receive_queue.c */
struct efa_receive {
	uint16_t req_id;
	unsigned count;
	struct efa_rx_desc descs[EFA_MAX_RQ_SGE];
};

/* Copies the next receive request, and leaves it in the queue. False if there is none. */
bool efa_rq_peek(struct efa_qp *qp, struct efa_receive *receive);
/* Takes it out, and gives its CQE to be filled in. With no `receive`, the CQE is unsolicited. */
struct efa_cqe *efa_rq_complete(struct efa_qp *qp, const struct efa_receive *receive);
void efa_rq_publish(struct efa_device *device);
bool efa_rq_flush(struct efa_qp *qp);

/* target.c: the transport's srd_ops for what arrives. */
int efa_deliver(struct srd_flow *flow, const struct srd_header *header,
		const struct rx_packet *rx_packet);
enum srd_status efa_find_source(struct srd_flow *flow, const struct srd_header *header,
				void **source);

/* completion_queue.c */
void efa_cq_post(const struct efa_work_queue *queue, const struct efa_cqe *cqe);
void efa_cq_arm(struct efa_cq *cq);
void efa_cq_watch(struct efa_cq *cq);

/* sample.c */
void efa_sample_qp(struct nic_qp *base, struct nic_qp_sample *sample);

/* explain.c: for a QP whose `check` is set. */
extern const uint8_t efa_send_outcomes[];
void efa_describe_wqe(const struct nic_qp *qp, const struct nic_request *begun,
		      bool is_made_to_fail);
void efa_explain_receive(const struct efa_qp *qp, const struct efa_receive *receive);
/* This one finds the QP for itself. `length` is that of a send's payload. */
void efa_explain_refusal(const struct efa_peer *peer, const struct srd_header *header,
			 enum srd_status status, uint32_t length);

/* queue_pair.c */
void efa_qp_set_state(struct efa_qp *qp, enum ibv_qp_state state);
void efa_qp_watch(struct efa_qp *qp);
/* For a ring or doorbell that no producer could have meant. Loses the queue's contents. */
void efa_qp_break(struct efa_qp *qp, struct efa_work_queue *queue, const char *reason);
