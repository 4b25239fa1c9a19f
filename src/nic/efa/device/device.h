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

/*
 * A QP number has the process's slot on the adapter in its high byte, and the QP's index within the
 * process in its low byte.
 */
enum {
	EFA_QPN_INDEX_BITS = 8,
	EFA_SLOTS = 1 << (16 - EFA_QPN_INDEX_BITS),
	EFA_GID_SIZE = 16,
};

static_assert(EFA_MAX_QP == 1 << EFA_QPN_INDEX_BITS, "providers find a QP by its low bits");

/* A destination adapter, possibly this one. It exists while an AH or a peer refers to it. */
struct efa_host {
	struct list in_device;
	struct fabric_address address;
	unsigned users;
	struct list ahs;                     /* at most one for each PD */
	struct efa_peer *senders[EFA_SLOTS]; /* by slot: the peer to send through */
	struct list channel_peers;           /* those that only shards send through: see shards.c */
};

/* One process on a destination adapter. It exists as long as the link to that process. */
struct efa_peer {
	struct efa_device *device;
	struct efa_host *host;
	struct link *link;
	struct list in_host;        /* linked if the link's channel is not 0 */
	uint32_t confirmed_in_tick; /* the clock_tick() when it was last seen to be alive */
	uint64_t known_qps[EFA_MAX_QP / 64]; /* a bit for each QP index sent to so far */
	struct srd_flow flow;
};

struct efa_pd {
	struct nic_pd base;
	uint32_t pdn;
};

/* The program's AHs with the same PD and GID share one of these. */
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
	uint32_t copied; /* to the CQ's buffer, if it has one */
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
	bool returns_64_bit_ids;
	bool has_channel;
	bool has_followup; /* there is more to do after writing a CQE: it has a channel or a buffer
			    */
	bool is_armed;
	bool is_watched; /* arming is not reported, so the device infers it */
	bool is_exposed;
	struct nic_listener *listener;
	struct engine_watch watch;
	struct mapping ring;
	struct mapping doorbell;
	/* If the CQ is in the program's memory, each CQE is copied there from `ring`. Else NULL. */
	struct nic_buffer *buffer;
};

struct efa_comp_cntr {
	struct nic_comp_cntr base;
	uint64_t values[NIC_COUNTS];
	struct nic_buffer *buffers[NIC_COUNTS]; /* where the program sees them */
};

/* A WQE, from when it is fetched until it completes. */
struct efa_work {
	struct efa_qp *qp;
	struct efa_peer *peer; /* NULL unless the request is posted to this peer's SRD flow */
	struct efa_work *next_free;
	uint64_t req_id_high; /* within EFA_ID_HIGH_BITS */
	uint16_t req_id;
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
	bool is_counted; /* some of its operations have a counter; the RQ's include those of peers
			  */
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
	uint64_t id_high_mask; /* EFA_ID_HIGH_BITS if its request ids have 64 bits, or else 0 */
	struct efa_work_queue sq;
	struct efa_work_queue rq;

	struct efa_work *works; /* sq.depth of them, each initialised on first use */
	struct efa_work *free_works;
	uint32_t works_touched;
	uint32_t works_in_use;
	bool is_exposed;
	struct engine_watch watch; /* polls the doorbells, if the provider does not report them */

	/* As last set by modify_qp; `state` may since have become ERR. */
	enum ibv_qp_state commanded_state;
	uint32_t sq_psn;
	struct read_span read_from;
	struct efa_comp_cntr *comp_cntrs[NIC_COUNTED_OPS]; /* NULL where there is none */
	uint8_t *slot_marks; /* see batch.c; NULL unless the run is checked */
};

/* With no queue in the CQE's flags, it stands for a peer's read or write that is only counted. */
struct efa_held_cqe {
	struct efa_work_queue *queue;
	struct efa_cqe cqe;
};

/*
 * Receive CQEs are held here until their ACK has been sent, because a program may exit as soon as
 * it sees a receive complete.
 */
struct efa_held_cqes {
	char gap[CACHE_LINE]; /* so that two threads share no cache line */
	unsigned count;
	struct efa_held_cqe entries[PORT_BATCH_LIMIT];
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
	bool is_port_open; /* opened when the first QP is created */
	struct port port;

	struct efa_held_cqes held[SHARD_LIMIT]; /* by shard_index */
};

static inline struct efa_device *efa_device_of(const struct nic_context *context)
{
	return container_of(context->nic, struct efa_device, base);
}

/* The QP's id in device->qps. */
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
	nic_counters(&device->base)->value[counter] += amount;
}

/* The acquire makes visible the ring entries that were written before the doorbell. */
static inline uint32_t efa_read_doorbell(const struct mapping *doorbell)
{
	return atomic_load_explicit((_Atomic uint32_t *)doorbell->memory, memory_order_acquire);
}

/* peer.c: links to other processes. */
int efa_open_port(struct efa_device *device);
struct efa_host *efa_host_get(struct efa_device *device, const uint8_t gid[EFA_GID_SIZE]);
void efa_host_put(struct efa_host *host);
struct efa_ah *efa_host_find_ah(const struct efa_host *host, const struct nic_pd *pd);
/* Whether the peer's process still exists, as far as is known, for a request to that QP. */
bool efa_peer_is_alive(struct efa_peer *peer, uint16_t qpn);
/* NULL only for lack of memory. */
struct efa_peer *efa_peer_for(struct efa_device *device, struct efa_host *host, uint16_t qpn);

/* shards.c: used only while there are shards. */
void efa_claim_qp(struct nic_qp *base, struct shard *shard);
/* As efa_peer_for(). Inside a shard, it returns NULL if the shard has no link to that process. */
struct efa_peer *efa_shards_peer_for(const struct efa_qp *qp, struct efa_host *host, uint16_t qpn);
/* As srd_receive(). Inside a shard, it leaves a request for any other QP in the ring. */
void efa_shards_receive(struct efa_peer *peer, const struct rx_packet *rx_packet);

/* wqe.c: checks a WQE and turns it into an SRD request. On success, `*host` is its destination. */
enum efa_status efa_decode_wqe(const struct efa_qp *qp, const void *slot, struct efa_work *work,
			       struct efa_host **host);

/* send_queue.c */
bool efa_sq_fetch(struct efa_qp *qp);
void efa_sq_on_complete(struct srd_flow *flow, struct srd_request *request, enum srd_status status);
void efa_sq_flush(struct efa_qp *qp);
void efa_sq_discard(struct efa_qp *qp);
/* These fail the outstanding requests that use an AH or an MR which is about to be destroyed. */
void efa_sq_forget_ah(struct efa_device *device, const struct efa_ah *ah);
void efa_sq_forget_mr(struct efa_device *device, const struct nic_mr *mr);
/* The on_moved callback of an MR's pin: updates the buffer addresses in outstanding requests. */
void efa_sq_on_mr_moved(struct pin *pin, intptr_t shift);

/* receive_queue.c */
struct efa_receive {
	uint16_t req_id;
	unsigned count;
	struct efa_rx_desc descs[EFA_MAX_RQ_SGE];
};

/* Copies the next receive request, and leaves it in the queue. False if there is none. */
bool efa_rq_peek(struct efa_qp *qp, struct efa_receive *receive);
/*
 * Removes `receive` from the queue, and returns its CQE for the caller to fill in. If `receive` is
 * NULL, the CQE is marked unsolicited. efa_rq_publish() later writes it to the CQ.
 */
struct efa_cqe *efa_rq_complete(struct efa_qp *qp, const struct efa_receive *receive);
/* For a peer's operation that has no CQE. efa_rq_publish() later counts it. */
void efa_rq_hold_count(struct efa_qp *qp, enum efa_op op);
void efa_rq_publish(struct efa_device *device);
bool efa_rq_flush(struct efa_qp *qp);

/* target.c: the srd_ops callbacks for incoming requests. */
int efa_deliver(struct srd_flow *flow, const struct srd_header *header,
		const struct rx_packet *rx_packet);
enum srd_status efa_find_source(struct srd_flow *flow, const struct srd_header *header,
				void **source);

/* completion_queue.c */
void efa_cq_post(const struct efa_work_queue *queue, const struct efa_cqe *cqe);
void efa_cq_arm(struct efa_cq *cq);
void efa_cq_watch(struct efa_cq *cq);

/* comp_cntr.c */
void efa_comp_cntr_store(struct efa_comp_cntr *cntr, enum nic_count count, uint64_t value);
/* Counts an operation, if the QP has a counter for it. Call this before writing its CQE. */
void efa_comp_cntr_count(struct efa_qp *qp, enum nic_counted_op op, enum efa_status status);

/* The enum nic_counted_op of a WQE. One with an unknown operation fails as a send. */
static inline enum nic_counted_op efa_counted_op(uint8_t op)
{
	if (op == EFA_OP_RDMA_READ)
		return NIC_COUNTED_READ;
	return op == EFA_OP_RDMA_WRITE ? NIC_COUNTED_WRITE : NIC_COUNTED_SEND;
}

/* batch.c: for a QP that has slot_marks. */
void efa_batch_note_fetched(struct efa_qp *qp, const void *slot);
void efa_batch_restart(struct efa_qp *qp);
void efa_batch_check(const struct efa_qp *qp);

/* sample.c */
void efa_sample_qp(struct nic_qp *base, struct nic_qp_sample *sample);

/* explain.c: for a QP whose `check` is set. */
extern const uint8_t efa_send_outcomes[];
void efa_describe_wqe(const struct nic_qp *qp, const struct nic_request *begun,
		      bool is_made_to_fail);
void efa_explain_receive(const struct efa_qp *qp, const struct efa_receive *receive);
/* Unlike those above, this looks up the QP and tests `check`. `length` is a send's payload size. */
void efa_explain_refusal(const struct efa_peer *peer, const struct srd_header *header,
			 enum srd_status status, uint32_t length);

/* queue_pair.c */
void efa_qp_set_state(struct efa_qp *qp, enum ibv_qp_state state);
void efa_qp_watch(struct efa_qp *qp);
/*
 * Puts the QP in error because a ring or doorbell holds an impossible value. The queue's unfetched
 * entries are discarded.
 */
void efa_qp_fail_queue(struct efa_qp *qp, struct efa_work_queue *queue, const char *reason);
