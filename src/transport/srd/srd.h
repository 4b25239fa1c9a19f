/*
 * The Scalable Reliable Datagram transport: reliable, at most once, and in no order.
 *
 * A flow carries everything between two processes, whatever the QPs. Each segment of a request has
 * a PSN of its own, is answered by itself, and is resent by itself. A segment is one packet, or a
 * burst of them where the path allows. An error fails one request and no other.
 *
 * There is no I/O and no clock here: both come through the path.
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
	 * A send, a datagram or a segment of a write, seen for the first time. The segment that
	 * ends a write with immediate comes after all the others. Returns a status or
	 * SRD_NOT_PLACED.
	 */
	int (*deliver)(struct srd_flow *flow, const struct srd_header *header,
		       const struct rx_packet *rx_packet);
	/* Finds the bytes for a segment of a read. Asked again whenever the answer is retried. */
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
	uint32_t silence_us; /* as much of the flow's as it has waited through */
	bool needs_resending;
	bool was_resent;
	bool is_placed;
};

struct srd_requester {
	uint32_t oldest_psn;
	uint32_t next_psn;
	uint32_t overtaken_psn; /* each PSN before this is answered, or older than one that is */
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
	uint64_t round_trip_ns; /* a bound, which needless resending raises */
	uint64_t silence_ns;
	bool heard_this_period;
	bool resent_needlessly;
	bool heard_ever;

	struct srd_segment window[SRD_WINDOW];
};

struct srd_verdict {
	uint32_t psn;
	uint8_t status;
	bool is_valid;
};

struct srd_responder {
	uint32_t oldest_psn;
	struct srd_reply ack; /* being gathered, unless its count is 0 */
	uint32_t reads_taken;
	uint32_t reads_answered;
	struct srd_verdict verdicts[SRD_WINDOW];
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

/* `flow` is zeroed. */
void srd_flow_init(struct srd_flow *flow, struct path *path, const struct srd_ops *ops,
		   struct srd_counter_map counts);

/* Completes every request with `status`, and stops the timers. The flow may then go, or go on. */
void srd_flow_abort(struct srd_flow *flow, enum srd_status status);

/*
 * The peer is now another process, of this age. Requests that have waited longer were meant for the
 * earlier one, and fail. The others begin anew.
 */
void srd_flow_restart(struct srd_flow *flow, uint64_t age_ns);

/* Sends at once as much as window and path allow. A datagram or an early write may complete
 * before this returns. */
void srd_post(struct srd_flow *flow, struct srd_request *request);

/* Takes a request back without completing it. It may have been carried out, wholly or in part. */
void srd_withdraw(struct srd_flow *flow, struct srd_request *request);

/* Any bytes at all are safe. Follow a batch of these with srd_resume(). */
void srd_receive(struct srd_flow *flow, const struct rx_packet *rx_packet);

/* Sends whatever is due, answers first. */
void srd_resume(struct srd_flow *flow);

/* Answers again all that the peer might still retransmit, for a responder about to vanish. */
void srd_repeat_acks(struct srd_flow *flow);
