/* Verbs objects that last as long as the current scope. Unlike tools/pair, this repeats a call that
 * an injected failure has refused. */
#pragma once

#include "pair/endpoint.h"
#include "stress/lifecycle/scope.h"
#include "support/traits.h"

enum {
	QKEY = 0x5eed, /* as tools/pair posts with */
};

/* The run's two adapters, which are different hosts. */
void open_both(struct ibv_context *contexts[2]);

/* Gives the endpoint a PD, memory, and a CQ with a channel. */
void end_open(struct endpoint *end, struct ibv_context *context, const char *model, uint32_t depth,
	      size_t bytes);

/* Gives it memory in its PD. */
void end_register(struct endpoint *end, size_t bytes);

struct ibv_qp_init_attr end_qp_attr(const struct endpoint *end, enum ibv_qp_type type,
				    struct ibv_srq *srq);
void end_create_qp(struct endpoint *end, enum ibv_qp_type type, struct ibv_srq *srq);
struct ibv_srq *end_create_srq(const struct endpoint *end);

/* Takes the QP from RESET to RTS. */
void end_aim(struct endpoint *end, const struct endpoint *peer);

/* `wr` needs no more than an opcode. An RDMA request goes to the same offset at the peer. */
void end_post(struct endpoint *end, struct ibv_send_wr wr, size_t offset, uint32_t length);

/* To the QP's SRQ, if it has one. */
void end_post_receive(struct endpoint *end, uint64_t id, size_t offset, uint32_t length);

/* Takes and acknowledges the next event of an armed CQ, if one comes in time. */
bool cq_await_event(struct ibv_cq *cq, int timeout_ms);

/* The next completion. One that has failed abandons the scope. */
struct ibv_wc cq_take(struct ibv_cq *cq, bool sleeps);

void expect_pattern(const uint8_t *bytes, size_t length, uint64_t seed);
