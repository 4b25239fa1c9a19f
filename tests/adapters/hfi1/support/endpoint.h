/* One QP with all that it needs, on one of the run's adapters. It lasts until the test ends. */
#pragma once

#include "support/bytes.h"
#include "support/suite.h"
#include "support/verbs.h"
#include "support/waiting.h"

enum {
	MIB = 1 << 20,
	MEMORY_SIZE = 3 * MIB,
	DEPTH = 64,
	SGES = 4,
	QKEY = 0x11223344,
	GRH_SIZE = 40,
	ALL_ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
		     IBV_ACCESS_REMOTE_ATOMIC,
};

/* Whatever is left out has a default. */
struct endpoint_options {
	enum ibv_qp_type type;   /* RC */
	unsigned adapter;        /* hfi1_0, which has LID 1; hfi1_1 has LID 2 */
	struct endpoint *beside; /* whose context, PD and memory to use */
	struct ibv_srq *srq;
	struct ibv_comp_channel *channel;
	int cq_depth;
	uint32_t depth;
};

/* What a peer must know. */
struct address {
	uint16_t lid;
	uint32_t qpn;
	uint32_t rkey;
	uint64_t memory;
};

struct endpoint {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *send_cq;
	struct ibv_cq *recv_cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	uint8_t *memory;
	struct address own;
	struct address peer;
	struct ibv_ah *ah; /* to the peer, for UD */
	/* For the transitions to come. A test may change it first. */
	struct ibv_qp_attr attr;
};

/* With TEST_UNHOOKED set, this passes the hooks by. */
struct ibv_context *adapter_open(unsigned index);

/* In RESET. */
#define ENDPOINT(...) endpoint_create((struct endpoint_options){ __VA_ARGS__ })
struct endpoint *endpoint_create(struct endpoint_options options);

/* One step towards RTS, with the attributes that it requires. Returns what the verb does. */
int endpoint_step(struct endpoint *endpoint, enum ibv_qp_state state);

/* From RESET up to `state`. */
void endpoint_aim(struct endpoint *endpoint, struct address peer, enum ibv_qp_state state);
void endpoints_connect(struct endpoint *one, struct endpoint *other);

/* `near` is on the first adapter and `far` on the second. */
struct pair {
	struct endpoint *near;
	struct endpoint *far;
};

struct pair pair_create(enum ibv_qp_type type);
struct pair pair_connected(enum ibv_qp_type type);

enum ibv_qp_state endpoint_state(const struct endpoint *endpoint);

/* Waits for the context's next event, acknowledges it, and returns what it was about. */
void *expect_event(struct ibv_context *context, enum ibv_event_type type);
void assert_no_event(struct ibv_context *context);

/* The last ring that the context has made. */
struct hfi1_ring *newest_ring(const struct ibv_context *context);
