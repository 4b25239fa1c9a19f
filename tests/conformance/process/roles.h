/*
 * Tests of what any adapter does on Linux, through public verbs alone. A program's arguments are a
 * kind of QP (pair/qp_kind.h), or `rxe` for a Soft-RoCE device that is named rxe_0, and perhaps a
 * pattern that picks tests.
 *
 * Each test runs in new processes, so it may do anything to them. The leader has the first device
 * of the kind's model, and the follower the last: with two, they are different hosts.
 */
#pragma once

#include "pair/endpoint.h"
#include "support/bytes.h"
#include "support/child.h"
#include "support/suite.h"
#include "support/waiting.h"

enum {
	DEPTH = 64,
	ALL_RIGHTS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
};

extern const struct qp_kind *kind;

#define RUN_CONFORMANCE_SUITE(tests)                                                               \
	cmocka_run_group_tests(tests, is_soft_roce() ? NULL : provider_confirm, NULL)

/* Sets `kind`. */
void fixture_start(int argc, char **argv);
bool is_soft_roce(void);
bool is_over_udp(void);

/* Runs both in processes of their own, and fails unless both return. */
typedef void role_fn(struct pair *pair);
void run_pair(role_fn *leader, role_fn *follower);
void run_alone(void (*body)(void *unused));

/* Returns once it has stopped. */
void stop_process(pid_t child);

struct ibv_context *open_adapter(bool is_first);

/* An endpoint that is connected to the other process's. Without a pair, to itself. */
struct endpoint *connect_on(struct ibv_context *context, struct pair *pair, size_t memory_bytes);
struct endpoint *connect_to_peer(struct pair *pair, size_t memory_bytes);

/* Posts a request of one SGE. `offset` counts from endpoint->peer.memory. */
void post(struct endpoint *endpoint, enum ibv_wr_opcode opcode, struct ibv_sge sge,
	  uint64_t offset);
void post_receive(struct endpoint *endpoint, struct ibv_sge sge);
enum ibv_wc_status next_status(struct endpoint *endpoint);

/* Posts a request on the endpoint's own memory, and waits for its success. */
void transfer(struct endpoint *endpoint, enum ibv_wr_opcode opcode, uint32_t length);

/* Both ends call this. Each sends, writes and reads, and checks every byte. */
void exchange(struct endpoint *endpoint);

enum {
	EXCHANGE_BYTES = 3 * 300000 /* the memory that it needs */
};
