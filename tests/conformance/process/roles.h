/*
 * Tests of what any adapter does on Linux when processes fork, stop, end or change their memory.
 * With TEST_MODEL=rxe they run on a Soft-RoCE device that is named rxe_0.
 *
 * Each test runs in new processes, so it may do anything to them. The leader has the first adapter,
 * and the follower the last: with two, they are different hosts. An end has one CQ.
 */
#pragma once

#include "pair/pair.h"
#include "support/child.h"
#include "support/fixture.h"

enum {
	EXCHANGE_BYTES = 3 * 300000 /* the memory that exchange() needs */
};

bool is_soft_roce(void);
bool is_over_udp(void);

/* Runs both in processes of their own, and fails unless both return. */
typedef void role_fn(struct pair *pair);
void run_pair(role_fn *leader, role_fn *follower);
void run_alone(void (*body)(void *unused));

/* Returns once it has stopped. */
void stop_process(pid_t child);

struct ibv_context *open_adapter(bool is_first);

/* Connects the end with the other process's or, without a pair, with itself. Returns it. */
struct end *connect_end(struct end *end, struct pair *pair);
/* The same for a new end. */
struct end *connect_on(struct ibv_context *context, struct pair *pair, size_t memory_bytes);
struct end *connect_to_peer(struct pair *pair, size_t memory_bytes);

/* The pair that a connected end was given, or NULL. */
const struct pair *processes_of(const struct end *end);

void destroy_objects(const struct end *end);
/* Waits for the other process, destroys the objects and closes the context. */
void close_end(const struct end *end);

enum ibv_wc_status next_status(struct end *end);

/* Posts a request on the start of both memories, and waits for its success. */
void transfer(struct end *end, enum ibv_wr_opcode opcode, uint32_t length);

/* Both ends call this. Each sends, writes and reads, and checks every byte. */
void exchange(struct end *end);
