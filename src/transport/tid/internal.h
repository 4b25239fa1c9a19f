/* What TID RDMA's files share: a QP's state in each of its four roles. */
#pragma once

#include "link/tid_socket.h"
#include "transport/rc/extension.h"
#include "transport/tid/allocator.h"
#include "transport/tid/tid.h"

/* The kinds of request that TID RDMA carries out, as values of ib_request.extension_tag. */
enum tid_tag {
	TID_TAG_WRITE = 0xf0,
	TID_TAG_READ = 0xf1,
	TID_TAG_OPFN = 0xf2,
};

enum {
	TID_MAX_READ = 6,  /* segments in flight for one read */
	TID_MAX_WRITE = 4, /* segments granted to one QP */
	TID_WRITES_OUT_LIMIT = 8,
	TID_RESPONSE_QUEUE_SIZE = RC_READ_DEPTH_LIMIT + TID_WRITES_OUT_LIMIT,
};

/* A QP's parameters, as exchanged by OPFN. */
struct tid_parameters {
	uint32_t kdeth_qp;
	uint32_t segment_length;
	uint16_t j_key;
	uint8_t timeout; /* as a code */
	uint8_t max_read;
	uint8_t max_write;
	bool wants_interrupts;
};

struct tid_negotiation {
	bool is_agreed;
	bool is_triggered; /* the peer has shown that it knows OPFN */
	bool has_offered;  /* we have sent our parameters, so the peer may be using them */
	bool has_asked;
	uint32_t request_psn;
	uint32_t response_psn;
	uint64_t response; /* kept for a duplicate */
};

/*
 * A write's requester. RC counts the outstanding writes in unordered_out. RC treats a segment's IB
 * PSN as unacknowledged until the segment's data is acknowledged, not when its grant arrives.
 */
struct tid_writer {
	struct tid_ring granted;
	uint32_t unacked_psn;
	uint32_t ungranted_psn;
	struct ib_request *ungranted; /* holds that PSN; NULL when no grant is owed */
	uint32_t generation;          /* the newest known, or TID_IDLE_GENERATION */
	uint32_t resync_psn;
	uint16_t tid_socket; /* the responder's TID socket, as last reported */
	uint8_t retries_used;
	uint16_t timeout_extensions;
	bool has_asked_again; /* has resent a WRITE REQ since the last grant or RNR NAK */
	bool is_halted;       /* until a RESYNC is acknowledged */
	bool resync_pending;
	struct timer timer;
	struct silence silence;
};

struct tid_write {
	struct ib_sge target;
	uint32_t first_psn;
};

/* How a TID ACK names a segment. */
struct tid_segment_name {
	uint32_t last_psn;
	uint32_t ib_psn;
	uint32_t flow_qp;
};

/* A write's responder. */
struct tid_granter {
	struct tid_allocator allocator;
	struct tid_write writes[TID_RESPONSE_QUEUE_SIZE]; /* the unfinished ones, oldest first */
	uint8_t write_count;
	uint8_t allocated_writes; /* how many writes have all their segments allocated */
	uint32_t unallocated_psn;
	bool is_stalled;  /* by an RNR NAK, until the newest write is asked for again */
	uint8_t deferred; /* enum ib_status: the next request's outcome, once the writes are done */

	uint32_t last_good_psn; /* the last accepted KDETH PSN, before any renumbering */
	struct tid_segment_name last_finished;
	bool has_finished_any;
	bool has_sent_nak;       /* no more NAKs until the expected packet arrives */
	uint32_t nak_generation; /* the last in which a packet came out of sequence */
	bool ack_pending;
	bool nak_pending;
	bool resync_ack_pending;
	uint32_t resync_psn;

	struct timer grant_timer;
	struct silence silence;
	bool has_heard;        /* data or a request has come since grant_timer started */
	uint8_t grant_repeats; /* grants repeated to test whether the requester is running */

	/* These two are chosen so that all granted data fits in the TID socket's buffer. */
	uint32_t segment_length;
	uint8_t grant_limit;
	bool may_use_tid_socket;
	uint8_t silent_resyncs; /* consecutive RESYNCs with no data through the TID socket */
	uint64_t arrivals_at_resync;
	uint32_t qpn; /* this QP's, as the last request had it */
	struct tid_socket tid_socket;
};

/* A read's requester. */
struct tid_reader {
	struct tid_allocator allocator;
	uint8_t segments_out; /* of those allocated, how many have been asked for */
};

/* A read's responder: the latest requests, by which a duplicate is known. */
struct tid_source {
	struct {
		uint32_t psn;
		uint32_t length;
	} history[TID_RING_SIZE];
	uint8_t next;
};

/* The bulk of a QP's memory, which stays untouched until it is used. */
struct tid_records {
	struct tid_segment written[TID_RING_SIZE];
	struct tid_segment granted[TID_RING_SIZE];
	struct tid_segment read[TID_RING_SIZE];
	struct tid_segment answered[RC_RESOURCE_LIMIT]; /* indexed by extension_tag - 1 */
};

struct tid_qp {
	struct rc_extension extension;
	struct rc_qp *rc;
	struct tid_context *context;
	struct tid_parameters peer;
	struct tid_negotiation negotiation;
	struct tid_writer writer;
	struct tid_granter granter;
	struct tid_reader reader;
	struct tid_source source;
	struct tid_records records[];
};

static inline struct tid_qp *tid_of(const struct rc_qp *qp)
{
	return container_of(qp->extension, struct tid_qp, extension);
}

static inline void tid_count(const struct tid_qp *tid, enum tid_counter counter, uint32_t amount)
{
	tid->rc->path->counters->value[counter] += amount;
}

static inline void tid_count_duplicate(const struct tid_qp *tid)
{
	tid->rc->path->counters->value[COUNTER_RX_DUPLICATES]++;
}

static inline void tid_drop(const struct tid_qp *tid, enum common_counter reason)
{
	count_drop(tid->rc->path->counters, reason);
}

static inline bool tid_is_whole_pages(uint64_t bytes)
{
	return bytes % TID_PAGE_SIZE == 0;
}

static inline uint32_t tid_segments_in(uint32_t length, uint32_t segment_length)
{
	return (length - 1) / segment_length + 1;
}

/* transmit.c: each is false if the path has no room. */
/* A packet without data. `grant` is the segment whose flow and entries it carries, or NULL. */
bool tid_send_control(struct tid_qp *tid, struct ib_headers *headers,
		      const struct tid_segment *grant);
/* How much of a segment goes in the packet or burst at `offset`. */
uint32_t tid_data_length(const struct tid_qp *tid, const struct tid_segment *segment,
			 uint32_t offset);
bool tid_send_data(struct tid_qp *tid, struct ib_headers *headers, struct packet *packet,
		   const struct tid_segment *segment, uint32_t offset);
/* Restarts a timer that waits for the peer. If `delay_ns` is 0, it only stops the timer. */
void tid_restart_timer(const struct tid_qp *tid, struct timer *timer, struct silence *silence,
		       uint64_t delay_ns);

/* opfn.c */
/* Called for every ordinary packet. Returns whether it was an OPFN request or response. */
bool tid_negotiate(struct tid_qp *tid, const struct ib_packet *packet);
bool tid_send_opfn(struct tid_qp *tid, struct ib_request *request);

/* write_request.c */
bool tid_send_write_request(struct tid_qp *tid, struct ib_request *request);
void tid_take_grant(struct tid_qp *tid, const struct ib_packet *packet);
/* Called for an ordinary response while TID writes are outstanding. True if it was for them. */
bool tid_take_response_to_writes(struct tid_qp *tid, const struct ib_packet *packet);

/* write_send.c */
void tid_send_granted(struct tid_qp *tid);
void tid_take_ack(struct tid_qp *tid, const struct ib_packet *packet);
/* Retires the fully sent segments before `ib_psn`, which the responder is known to have. */
void tid_retire_before(struct tid_qp *tid, uint32_t ib_psn);
void tid_on_retry_timer(struct timer *timer, uint64_t now_ns);

/* write_grant.c */
void tid_take_write_request(struct tid_qp *tid, const struct ib_packet *packet);
/*
 * The responder's interlock, for any other request while TID writes are unfinished. Returns whether
 * the request was dropped, to be requested again after them.
 */
bool tid_defer_request(struct tid_qp *tid, const struct ib_packet *packet);
/* Called when all data of the oldest segment has arrived. */
void tid_finish_segment(struct tid_qp *tid);
bool tid_send_grants(struct tid_qp *tid);
void tid_on_granter_turn(struct timer *turn, uint64_t now_ns);
void tid_on_grant_timer(struct timer *timer, uint64_t now_ns);

/* write_receive.c */
/* The segment whose next data this is, or NULL. */
const struct tid_segment *tid_segment_awaiting(const struct tid_qp *tid,
					       const struct ib_packet *packet);
void tid_take_write_data(struct tid_qp *tid, const struct ib_packet *packet);
void tid_take_resync(struct tid_qp *tid, const struct ib_packet *packet);
bool tid_send_acks(struct tid_qp *tid);

/* write_socket.c */
void tid_init_socket(struct tid_qp *tid);
/* Called when the only allocated segment is new: at no other time may data change sockets. */
void tid_await_socket(struct tid_qp *tid);
/* Called for each RESYNC to a new generation. Closes a TID socket that receives nothing. */
void tid_close_socket_if_silent(struct tid_granter *granter);

/* read_request.c */
bool tid_send_read_request(struct tid_qp *tid, struct ib_request *request);
void tid_take_read_response(struct tid_qp *tid, const struct ib_packet *packet);
void tid_on_reader_turn(struct timer *turn, uint64_t now_ns);

/* read_respond.c */
void tid_take_read_request(struct tid_qp *tid, const struct ib_packet *packet);
bool tid_send_read_response(struct rc_qp *qp, struct rc_resource *read, void *bytes);
