/* Work requests on an endpoint's own memory and its peer's. */
#pragma once

#include "adapters/hfi1/support/endpoint.h"

/* Whatever is left out has a default. */
struct request {
	uint64_t id;
	uint32_t offset;
	uint32_t length;
	uint32_t remote_offset;
	uint32_t immediate; /* in host order; or the key to invalidate */
	uint32_t lkey;
	uint32_t rkey;
	uint32_t qkey;
	uint64_t operand;
	uint64_t swap;
	unsigned flags;
	bool is_unsignaled;
};

/* The request, with its one SGE, lasts until the test ends. */
#define BUILD(endpoint, opcode, ...)                                                               \
	request_build(endpoint, opcode, (struct request){ __VA_ARGS__ })
struct ibv_send_wr *request_build(const struct endpoint *endpoint, enum ibv_wr_opcode opcode,
				  struct request request);

/* Returns what the verb does. */
int request_post(const struct endpoint *endpoint, struct ibv_send_wr *wr);

#define TRY(endpoint, ...) request_post(endpoint, BUILD(endpoint, __VA_ARGS__))
#define POST(...) assert_int_equal(TRY(__VA_ARGS__), 0)

/* Posts to the QP's SRQ, if it has one. */
#define TRY_RECEIVE(endpoint, ...) receive_post(endpoint, (struct request){ __VA_ARGS__ })
#define RECEIVE(...) assert_int_equal(TRY_RECEIVE(__VA_ARGS__), 0)
int receive_post(const struct endpoint *endpoint, struct request request);

struct ibv_sge sge_at(const struct endpoint *endpoint, uint32_t offset, uint32_t length);

/* The CQ's next completion must be that one. */
struct ibv_wc expect_completion(struct ibv_cq *cq, uint64_t id, enum ibv_wc_status status);

/* Sends a new pattern, and checks both completions and the bytes. */
struct ibv_wc assert_message_arrives(struct endpoint *from, struct endpoint *to, uint32_t length);
