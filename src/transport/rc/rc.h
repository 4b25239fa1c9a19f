/*
 * InfiniBand's reliable connection (RC) transport: each request is executed once, in order, with
 * cumulative ACKs and go-back-N. There is no I/O and no clock here: both come through the path.
 *
 *   requester.c  assigns PSNs, and sends requests within the window
 *   completer.c  rc_take_response() checks a response's PSN, and rc_take_nak() handles NAKs and
 *                RNR NAKs
 *   timeout.c    the requester's timer
 *   responder.c  rc_take_request() and rc_handle_unexpected_psn() check a request's PSN, and
 *                rc_schedule_response() schedules NAKs and RNR NAKs
 *   responses.c  executes reads and atomics, and sends their responses; send_ack_or_nak() sends
 *                the pending ACK, NAK or RNR NAK
 *   qp.c         state changes and flushing; packets enter at rc_receive()
 *
 * A QP is RC_IDLE until RTR, and then RC_RUNNING. Its first error makes it RC_FAILING. Once any NAK
 * for that error has left, it is RC_FAILED and its work is flushed.
 *
 * The requester has one timer, which is either the ACK timeout or, after an RNR NAK, the RNR delay.
 * An ACK timeout uses up a retry only if the peer could have responded (link/silence.h). The
 * responder has no timer.
 *
 * Invariants:
 *
 * - unacked_psn <= send_psn <= unsent_psn <= next_psn, modulo the PSN space. The requester is
 *   retransmitting while send_psn is before unsent_psn.
 * - Responses leave in PSN order, and an ACK or NAK leaves after them.
 * - After a NAK, the responder sends no sequence NAK until the expected PSN arrives.
 * - A duplicate read is executed again. A duplicate atomic gets its saved result. A duplicate
 *   atomic write or flush is only answered again.
 * - An ACK is offered to the path before the receive completions that it covers are reported.
 */
#pragma once

#include "link/read_span.h"
#include "link/silence.h"
#include "transport/ib/request_queue.h"
#include "transport/ib/wire.h"

enum {
	RC_READ_DEPTH_LIMIT = 16, /* reads and atomics that a responder can hold */
	RC_RESOURCE_LIMIT = 2 * RC_READ_DEPTH_LIMIT, /* half may be replays */
	RC_RNR_FOREVER = 7,
	RC_BATCH_LIMIT = 32,
	RC_PROBES_PER_GAP = 32,
	RC_PROBES_PER_TIMEOUT = 8, /* fewer, as the peer may only have been kept from running */
};

struct rc_extension;
struct rc_qp;

enum rc_side {
	RC_REQUESTER,
	RC_RESPONDER,
};

/* How a QP calls its adapter. Only progressed() may call back into the transport. */
struct rc_ops {
	/* Gives the oldest posted receive, and IB_OK; or IB_NO_RECEIVE; or IB_MALFORMED_WORK. */
	enum ib_status (*take_receive)(struct rc_qp *qp, struct ib_receive *receive);
	/* Once for each receive taken, in order, and after its ACK has been offered to the path. */
	void (*received)(struct rc_qp *qp, const struct ib_recv_completion *recv_completion);
	/* Once for each request, in order. */
	void (*sent)(struct rc_qp *qp, const struct ib_request *request, enum ib_status status);
	/*
	 * The QP has put itself in error, and every request and taken receive has been reported.
	 * `is_reported` tells whether one of them carried the error.
	 */
	void (*failed)(struct rc_qp *qp, enum rc_side side, enum ib_status status,
		       bool is_reported);
	/* Called after a series of the calls above. May be NULL. */
	void (*progressed)(struct rc_qp *qp);
	/*
	 * Invalidates a key for a send with invalidate; false on failure. If NULL, those are NAKed.
	 */
	bool (*invalidate)(struct rc_qp *qp, uint32_t rkey);
};

/* The adapter sets these directly, the MTU and the PSN mask only while the QP is idle. */
struct rc_attr {
	uint32_t psn_mask;
	uint32_t dest_qpn;
	uint16_t pkey;
	uint16_t remote_access; /* enum ib_access */
	uint8_t mtu;            /* enum ibv_mtu, or 6 for 8192 */
	uint8_t gid_type;       /* enum ib_gid_type */
	bool takes_atomic_writes;
	bool is_loopback; /* it takes IB_NAK_NO_QP */
	uint8_t min_rnr_timer;
	uint8_t retry_count;
	uint8_t rnr_retry;
	uint8_t max_rd_atomic;      /* 0 counts as 1 */
	uint8_t max_dest_rd_atomic; /* at most RC_READ_DEPTH_LIMIT */
	uint64_t timeout_ns;        /* 0 waits for ever */
};

/* The state of the probes that precede an ACK timeout: see rc_next_wait_ns(). */
struct rc_wait {
	uint8_t probes;     /* sent since the last response */
	bool has_timed_out; /* since then; stops probes, as the peer may be overloaded */
	bool ends_in_probe;
};

/* In sequence: unacked_psn, send_psn, unsent_psn, next_psn. */
struct rc_requester {
	struct request_queue queue;
	struct ib_request *sending; /* holds send_psn; NULL when everything is out */
	uint32_t unacked_psn;
	uint32_t send_psn;
	uint32_t unsent_psn;   /* the first that has never been sent */
	uint32_t next_psn;     /* for the next request posted */
	uint32_t known_window; /* in PSNs, until the next response or loss; 0 to ask the path */
	uint8_t reads_out;
	uint8_t unordered_out; /* an extension's requests that ordinary ones wait for */
	uint8_t retries_used;
	uint8_t rnr_retries_used;
	uint16_t timeout_extensions; /* extra waits since the retries ran out */
	uint8_t probes_left;
	struct rc_wait wait;
	bool is_started;
	bool is_paused;
	bool awaits_rnr_timer;
	bool has_gone_back;  /* since the last progress; the same loss is not retried twice */
	bool has_progressed; /* since the timer started */
	struct timer timer;
	struct silence silence;
};

/* A responder resource: a read or an atomic whose response is still to be sent. */
struct rc_resource {
	uint64_t address; /* for an atomic, the value found */
	uint32_t rkey;
	uint32_t length;
	uint32_t bytes_sent;
	uint32_t psn;
	uint32_t msn;
	bool is_atomic;
	bool is_replay;
	bool was_lost;         /* its response is being retransmitted */
	uint8_t extension_tag; /* not 0 if an extension makes its packets */
};

struct rc_atomic_result {
	uint64_t value;
	uint32_t psn;
	bool is_valid;
};

struct rc_responder {
	uint32_t expected_psn;
	uint32_t msn;
	uint8_t message_kind; /* enum ib_kind of the send or write in progress, or IB_KIND_NONE */
	bool has_receive;
	bool ack_pending;
	bool has_sent_nak;   /* no sequence NAK until the expected PSN arrives */
	uint8_t pending_nak; /* a syndrome, or 0 */
	uint8_t resource_count;
	uint8_t atomics_done;
	uint32_t bytes_placed;
	struct ib_sge target; /* of the write in progress */
	struct ib_receive receive;
	struct rc_resource resources[RC_RESOURCE_LIMIT]; /* in PSN order */
	struct rc_atomic_result atomics[RC_READ_DEPTH_LIMIT];
	struct read_span read_from;
	struct port *granted_on; /* set once it has granted early writes */
};

enum rc_state {
	RC_IDLE,
	RC_RUNNING,
	RC_FAILING, /* only the NAK is still to go */
	RC_FAILED,
};

struct rc_qp {
	const struct rc_ops *ops;
	const struct ib_memory *memory;
	struct path *path;
	struct rc_extension *extension; /* NULL for plain RC: see extension.h */
	struct rc_attr attr;
	uint8_t state;
	uint8_t status; /* the first error; error_side is the side that found it */
	uint8_t error_side;
	struct list in_batch;
	struct path_waiter waiter;
	struct rc_requester requester;
	struct rc_responder responder;
};

/* Arrivals are taken in batches, so that one ACK serves many and precedes their completions. */
struct rc_batch {
	struct list qps;
	unsigned recv_completion_count;
	struct rc_qp *receivers[RC_BATCH_LIMIT];
	struct ib_recv_completion recv_completions[RC_BATCH_LIMIT];
};

/* `qp` is zeroed. The send queue holds `depth` requests of `sges` SGEs. Returns 0 or -ENOMEM. */
int rc_init(struct rc_qp *qp, const struct rc_ops *ops, const struct ib_memory *memory,
	    uint32_t depth, uint32_t sges);
void rc_free(struct rc_qp *qp);

/* RTR, then RTS. The path must last until rc_reset() or rc_free(). */
void rc_start_responder(struct rc_qp *qp, struct path *path, uint32_t psn);
void rc_start_requester(struct rc_qp *qp, uint32_t psn);

/* Whether a change of path could reorder nothing but ACKs, whatever is still on the old one. */
bool rc_has_sent_only_acks(const struct rc_qp *qp);
/* For a QP that is not waiting for room. The new path must lead to the same peer. */
void rc_change_path(struct rc_qp *qp, struct path *path);

/* SQD: while paused, no new request is begun. Drained means that those begun are complete. */
void rc_pause(struct rc_qp *qp, bool is_paused);
bool rc_is_drained(const struct rc_qp *qp);

/* ERR: reports every request and any taken receive as flushed, with no call to failed(). */
void rc_flush(struct rc_qp *qp);

/* Fails the oldest request that has been sent, if any, as if its retries had run out. */
void rc_give_up(struct rc_qp *qp);

/* RESET: discards all work without completions. The attributes stay. */
void rc_reset(struct rc_qp *qp);

/* Room for a request, to be filled in and posted. NULL until a request has been reported. */
static inline struct ib_request *rc_reserve(struct rc_qp *qp, unsigned sge_count)
{
	return request_queue_reserve(&qp->requester.queue, sge_count);
}

/* Queues the request and gives it its PSNs. Follow a run of these with rc_doorbell(). */
void rc_post(struct rc_qp *qp, struct ib_request *request);

/* Sends what is due. On a failed QP it flushes what was posted. May call progressed(). */
void rc_doorbell(struct rc_qp *qp);

static inline void rc_batch_init(struct rc_batch *batch)
{
	list_init(&batch->qps);
	batch->recv_completion_count = 0;
}

/*
 * For an RC packet that the adapter has found to be from this QP's peer. At most RC_BATCH_LIMIT of
 * these, and no other call on their QPs, come before rc_batch_finish().
 */
void rc_receive(struct rc_batch *batch, struct rc_qp *qp, const struct ib_packet *packet);
void rc_batch_finish(struct rc_batch *batch);

/* Repeats the last ACK, for a responder whose process is about to exit. */
void rc_repeat_ack(struct rc_qp *qp);
