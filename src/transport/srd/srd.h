/*
 * EFA's Scalable Reliable Datagram (SRD) transport: reliable, at most once, and unordered. There is
 * no I/O and no clock here: both come through the path.
 *
 * A flow carries all traffic between two processes, whatever the QPs. Each segment of a request has
 * its own PSN, and is acknowledged and retransmitted selectively. A segment is one packet, or a
 * burst of them where the path allows. A flow has no connection or error state: an error fails one
 * request and no other.
 *
 *   send.c      the requester: segments requests, and sends within the window
 *   complete.c  the completer: handles ACKs, read data and RNRs
 *   recover.c   decides when to retransmit and when to give up
 *   respond.c   the responder: detects duplicates by PSN, executes and acknowledges
 *   flow.c      parses incoming packets, whose formats are in wire.h
 *
 * The requester has two timers. period_timer runs while segments are in flight, and drives
 * retransmission. retry_timer requeues requests after an RNR.
 *
 * At most SRD_WINDOW PSNs are outstanding, and each request packet carries the oldest. So the
 * responder needs only SRD_WINDOW saved results to give each duplicate its original status.
 */
#pragma once

#include "link/silence.h"
#include "transport/srd/wire.h"
#include "util/list.h"

enum {
	SRD_REQUEST_PARTS = 2, /* RDMA has one */
	SRD_RNR_FOREVER = 7,
	/* From srd_ops.deliver, when the path could not place the payload. */
	SRD_NOT_PLACED = -1,
};

/* The device owns it, and leaves it alone from srd_post() until it completes or is withdrawn. */
struct srd_request {
	struct srd_header header; /* the transport sets the PSNs and the segment */
	struct iovec parts[SRD_REQUEST_PARTS];
	uint32_t length; /* the sum over the parts; at most SRD_MTU, but for RDMA */
	uint8_t part_count;
	uint8_t rnr_retry;

	uint8_t rnr_count;
	uint8_t status; /* the first error */
	bool is_all_sent;
	uint16_t segments_in_flight;
	uint32_t bytes_sent;
	struct list in_flow; /* while it has something to send */
};

struct srd_flow;

/* How a flow calls its device. None of these may call back into the transport. */
struct srd_ops {
	void (*complete)(struct srd_flow *flow, struct srd_request *request,
			 enum srd_status status);
	/*
	 * Delivers a send, a datagram, an END or a segment of a write, but never a duplicate. The
	 * segment that ends a write with immediate comes after all the others. Returns an enum
	 * srd_status or SRD_NOT_PLACED.
	 */
	int (*deliver)(struct srd_flow *flow, const struct srd_header *header,
		       const struct rx_packet *rx_packet);
	/* Finds the bytes for a segment of a read. Asked again whenever the response is retried. */
	enum srd_status (*find_source)(struct srd_flow *flow, const struct srd_header *header,
				       void **source);
};

struct srd_segment {
	struct srd_request *request; /* NULL once answered */
	uint32_t offset;
	uint32_t length;
	union {
		uint32_t sent_in_period;
		uint32_t answered_in_period;
	};
	uint32_t silence_us; /* how much of the flow's silence it has waited through */
	bool needs_resending;
	bool was_resent;
	bool is_placed;
};

struct srd_requester {
	uint32_t oldest_psn;
	uint32_t next_psn;
	uint32_t overtaken_psn; /* the newest PSN with a response; earlier gaps suggest loss */
	uint32_t bytes_in_flight;
	uint32_t resends_due;
	struct list ready;
	struct list datagrams;
	struct list awaiting_receive; /* after an RNR */
	struct timer retry_timer;

	/* Time passes in periods of one timer, so that sending never needs the clock. */
	struct timer period_timer;
	uint32_t period;
	struct silence silence;
	uint64_t period_ns;
	uint64_t round_trip_ns; /* an upper estimate, raised by needless resends */
	uint64_t silence_ns;
	bool heard_this_period;
	bool resent_needlessly;
	bool heard_ever;

	struct srd_segment window[SRD_WINDOW];
};

struct srd_result {
	uint32_t psn;
	uint8_t status;
	bool is_valid;
};

struct srd_responder {
	uint32_t oldest_psn;
	struct srd_reply ack; /* being gathered, unless its count is 0 */
	uint32_t reads_taken;
	uint32_t reads_answered;
	struct srd_result results[SRD_WINDOW];
	struct srd_header reads[SRD_WINDOW];
};

/* Indexes into struct counters, for what only this transport counts. */
struct srd_counter_map {
	uint8_t timeouts;
	uint8_t give_ups;
	uint8_t read_response_bytes;
};

struct srd_flow {
	struct path *path;
	const struct srd_ops *ops;
	struct srd_counter_map counts;
	struct srd_requester requester;
	struct srd_responder responder;
};

/* `flow` must be zeroed. */
void srd_flow_init(struct srd_flow *flow, struct path *path, const struct srd_ops *ops,
		   struct srd_counter_map counts);

/* Whether the flow holds no request, of its own or of its peer. */
bool srd_flow_is_idle(const struct srd_flow *flow);

/* Completes every request with `status`, and stops the timers. The flow may be freed or reused. */
void srd_flow_abort(struct srd_flow *flow, enum srd_status status);

/*
 * The peer is now a new process, `age_ns` old. Requests that have waited longer than that were
 * meant for its predecessor, and fail. The others are sent again from their start.
 */
void srd_flow_restart(struct srd_flow *flow, uint64_t age_ns);

/*
 * Queues a request, and sends as much as the window and the path allow. A datagram or an early
 * write may complete before this returns.
 */
void srd_post(struct srd_flow *flow, struct srd_request *request);

/* Takes a request back without completing it. It may have been carried out, wholly or in part. */
void srd_withdraw(struct srd_flow *flow, struct srd_request *request);

/* Handles a packet, and is safe on arbitrary bytes. Follow a batch with srd_resume(). */
void srd_receive(struct srd_flow *flow, const struct rx_packet *rx_packet);

/* Sends whatever is due, responses first. */
void srd_resume(struct srd_flow *flow);

/* Repeats the ACKs of all that the peer might retransmit, before this process exits. */
void srd_repeat_acks(struct srd_flow *flow);
