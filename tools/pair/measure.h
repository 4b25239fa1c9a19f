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
	TARGET_SLEEPS, /* in read(), which suits only opcodes that take no receive */
};

/* Opens and connects an endpoint for the calls below. */
void measure_open(struct endpoint *endpoint, const struct qp_kind *kind, const struct pair *pair);

/* The longest message that the calls below can carry. */
uint32_t measure_length_limit(const struct endpoint *endpoint, enum ibv_wr_opcode opcode,
			      bool is_inline);

/*
 * One message at a time, each compared as it arrives. Those that take a receive go to and fro, and
 * count in both directions. The other possible opcode is a read.
 */
struct measurement measure_latency(struct endpoint *endpoint, const struct workload *workload);

/* A full queue from the leader. Each buffer that it fills is compared after the clock stops. */
struct measurement measure_stream(struct endpoint *endpoint, const struct workload *workload,
				  enum target_mode target);
