/*
 * Timed traffic whose bytes are checked. Both processes make the same calls, and both get the
 * leader's result. A measurement runs for a time, not a count, so a slow machine takes no longer.
 */
#pragma once

#include "pair/endpoint.h"

enum {
	MEASURE_LENGTH_LIMIT = 1 << 20
};

struct workload {
	enum ibv_wr_opcode opcode;
	bool is_inline;
	uint32_t length;
	uint64_t duration_ns;
};

struct measurement {
	uint64_t messages;
	uint64_t elapsed_ns;
	uint64_t compared_bytes; /* by both processes */
};

enum target_mode {
	TARGET_POLLS,
	TARGET_SLEEPS, /* blocks in read(); only for opcodes that consume no receive */
};

/* Opens and connects an endpoint for the calls below. */
void measure_open(struct endpoint *endpoint, const struct qp_kind *kind, const struct pair *pair);

/* The longest message that the calls below can carry. */
uint32_t measure_length_limit(const struct endpoint *endpoint, enum ibv_wr_opcode opcode,
			      bool is_inline);

/*
 * Sends one message at a time, and checks each as it arrives. An opcode that consumes a receive is
 * sent as a ping-pong, and both directions count. The only other opcode allowed is RDMA read.
 */
struct measurement measure_latency(struct endpoint *endpoint, const struct workload *workload);

/* The leader keeps its send queue full. The destination buffers are checked after timing stops. */
struct measurement measure_stream(struct endpoint *endpoint, const struct workload *workload,
				  enum target_mode target);
