/* One end of a connection: a QP with its context, PD, CQs and registered memory, on any adapter. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

enum {
	MIB = 1 << 20,
	MEMORY_SIZE = 3 * MIB,
	DEPTH = 64,
	SGES = 4, /* or as many as the adapter has */
	QKEY = 0x11223344,
	GRH_SIZE = 40,
	READ_WRITE_ACCESS =
		IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
	ALL_ACCESS = READ_WRITE_ACCESS | IBV_ACCESS_REMOTE_ATOMIC,
};

/* Whatever is left out has the default that its comment gives. */
struct end_options {
	enum ibv_qp_type type; /* default_qp_type */
	unsigned adapter;      /* the N of the device MODEL_N */
	/* Lends those of its context, PD, memory and MR that it has; with shares_cqs, its CQs too.
	 */
	const struct end *beside;
	bool shares_cqs;
	bool has_one_cq;
	bool has_channel;
	bool signals_all;
	uint8_t gid_index;
	struct ibv_comp_channel *channel; /* in place of one of its own */
	struct ibv_srq *srq;
	uint32_t depth;    /* DEPTH */
	uint32_t cq_depth; /* twice the depth */
	uint32_t inline_size;
	unsigned access;    /* all that the adapter has */
	size_t memory_size; /* MEMORY_SIZE */
};

/* What a peer must know. An adapter uses the LID or the GID. */
struct address {
	union ibv_gid gid;
	uint64_t memory;
	uint32_t qpn;
	uint32_t qkey;
	uint32_t rkey;
	uint16_t lid;
};

struct end {
	struct ibv_context *context;
	struct ibv_device_attr limits;
	struct ibv_port_attr port;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *send_cq;
	struct ibv_cq *recv_cq;
	struct ibv_qp *qp;
	struct ibv_qp_ex *qp_ex; /* if requests go through ibv_wr_*(), as SRD's must */
	struct ibv_qp_cap cap;   /* as granted */
	struct ibv_mr *mr;
	uint8_t *memory; /* zeroed, between inaccessible pages */
	struct address own;

	/* For the transitions and requests to come. A test may change any of these first. */
	struct ibv_qp_attr attr;
	int optional_rts_mask;
	struct address peer;
	struct ibv_ah *ah; /* to the peer, for UD and SRD */
	uint32_t lkey;
};

/* While this is 0, an end has the adapter's reliable type. */
extern enum ibv_qp_type default_qp_type;

/* Opens MODEL_N. With TEST_UNHOOKED set, it does so past the hooks of `--verbs system`. */
struct ibv_context *adapter_open(unsigned index);

/* ibv_create_qp(), for which IBV_QPT_DRIVER stands for SRD. */
struct ibv_qp *qp_create(struct ibv_pd *pd, struct ibv_qp_init_attr *attr);

/* The IBV_QP_EX_WITH_* that this EFA and its provider offer on SRD. */
uint64_t srd_operations(struct ibv_context *context);

/* A new end, in RESET. */
#define END(...) end_create((struct end_options){ __VA_ARGS__ })
struct end *end_create(struct end_options options);

/* The same in two steps, for a test that makes the QP itself. */
struct end *end_prepare(struct end_options options);
void end_set_qp(struct end *end, struct ibv_qp *qp);

/* A further region, over the start of the end's memory. */
struct ibv_mr *end_register(const struct end *end, size_t length, unsigned access);

/* Sets the peer of the transitions and requests to come. For UD and SRD, it makes an AH. */
void end_aim(struct end *end, struct address peer);

/* One transition, with the attributes that it requires. Returns what ibv_modify_qp() does. */
int end_step(struct end *end, enum ibv_qp_state state);

/* All the transitions that remain up to `state`. */
void end_advance(struct end *end, enum ibv_qp_state state);

/* Aims the end, and advances it to RTS. */
void end_connect(struct end *end, struct address peer);

/* Connects each with the other, and returns `other`. */
struct end *end_join(struct end *end, struct end *other);

enum ibv_qp_state end_state(const struct end *end);

struct end_pair {
	struct end *near;
	struct end *far;
};

/* Two ends with the same options: `near` on adapter 0, and `far` on adapter 1. */
#define UNCONNECTED_PAIR(...) pair_create((struct end_options){ __VA_ARGS__ })
#define PAIR(...) pair_connect(UNCONNECTED_PAIR(__VA_ARGS__))
struct end_pair pair_create(struct end_options options);
struct end_pair pair_connect(struct end_pair pair);
