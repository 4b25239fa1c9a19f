/* One process's end of a connection: a QP, its CQ, and one MR. */
#pragma once

#include <stddef.h>

#include "pair/pair.h"
#include "pair/qp_kind.h"

enum {
	ENDPOINT_PORT = 1,
	ENDPOINT_SGE_LIMIT = 4,
};

/* What the other end must know. */
struct endpoint_address {
	union ibv_gid gid;
	uint64_t memory;
	uint32_t rkey;
	uint32_t qp_num;
	uint16_t lid;
};

struct endpoint {
	const struct qp_kind *kind;
	const struct pair *pair; /* NULL when the QP is its own peer */
	uint32_t depth;          /* of each work queue */
	uint32_t salt;           /* 24 bits, XORed into both ends' first PSN and Q_Key */
	struct qp_limits limits; /* once connected, what both ends can do */
	struct endpoint_address peer;
	struct ibv_port_attr port;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_ah *ah; /* NULL unless the kind needs one */
	struct ibv_mr *mr;
	uint8_t *memory;
	size_t memory_bytes;
};

struct ibv_context *endpoint_open_device(const struct qp_kind *kind);

/* Opens the first device of the kind's model. The memory starts zeroed. */
void endpoint_open(struct endpoint *endpoint, const struct qp_kind *kind, uint32_t depth,
		   size_t memory_bytes);

/* The same on a device that is open. */
void endpoint_open_on(struct endpoint *endpoint, struct ibv_context *context,
		      const struct qp_kind *kind, uint32_t depth, size_t memory_bytes);

/* Creates the PD, CQ, QP and MR, once kind, depth, context and memory_bytes are set. */
void endpoint_create_objects(struct endpoint *endpoint, struct ibv_comp_channel *channel);

/* Destroys the endpoint's remaining verbs objects, but leaves its context open. */
void endpoint_destroy_objects(struct endpoint *endpoint);

struct endpoint_address endpoint_address_of(const struct endpoint *endpoint);

/* Returns once both ends can take traffic. Without a pair, the QP talks to itself. */
void endpoint_connect(struct endpoint *endpoint, const struct pair *pair);

/* Connects two endpoints of one process to each other. */
void endpoint_join(struct endpoint *one, struct endpoint *other);

/* Waits for the peer to be done too, then destroys everything. */
void endpoint_close(struct endpoint *endpoint);

/* Moves the QP to `state`, setting the attributes of `attr` that `mask` names. */
void endpoint_enter(struct endpoint *endpoint, enum ibv_qp_state state, struct ibv_qp_attr *attr,
		    int mask);

/* Posts every request as signaled. An RDMA request's remote_addr is an offset in the peer's MR. */
void endpoint_post(struct endpoint *endpoint, struct ibv_send_wr *chain);
void endpoint_post_receive(struct endpoint *endpoint, uint64_t id, struct ibv_sge *sges, int count);

/* The same, but these return the errno of a failed post instead of exiting. */
int endpoint_try_post(struct endpoint *endpoint, struct ibv_send_wr *chain);
int endpoint_try_post_receive(struct endpoint *endpoint, uint64_t id, struct ibv_sge *sges,
			      int count);

/* Takes up to `limit` completions, which may be none. A failed one ends the process. */
int endpoint_poll(struct endpoint *endpoint, struct ibv_wc *completions, int limit);

/* Waits for at least one completion. Exits if the peer dies or none comes for a long time. */
int endpoint_wait(struct endpoint *endpoint, struct ibv_wc *completions, int limit);

static inline struct ibv_sge endpoint_sge(const struct endpoint *endpoint, size_t offset,
					  uint32_t length)
{
	return (struct ibv_sge){ .addr = (uintptr_t)(endpoint->memory + offset),
				 .length = length,
				 .lkey = endpoint->mr->lkey };
}

/* On RoCE, GID 0 is link-local, and the host's own address comes next. */
static inline uint8_t endpoint_gid_index(const struct endpoint *endpoint)
{
	return endpoint->port.link_layer == IBV_LINK_LAYER_ETHERNET;
}
