/* Posting on an endpoint, and judging what comes of it. */
#pragma once

#include "adapters/efa/support/endpoint.h"

enum op {
	OP_SEND,
	OP_SEND_IMM,
	OP_READ,
	OP_WRITE,
	OP_WRITE_IMM,
};

/* Offsets are into the endpoint's memory and its target's. A receive uses id, offset and length. */
struct request {
	enum op op;
	bool is_inline;
	uint32_t length;
	uint32_t immediate;
	uint64_t id;
	size_t offset;
	size_t remote_offset;
};

#define REQUEST(...) ((struct request){ __VA_ARGS__ })
#define POST(endpoint, ...) assert_int_equal(request_post(endpoint, REQUEST(__VA_ARGS__)), 0)
#define RECEIVE(endpoint, ...) assert_int_equal(receive_post(endpoint, REQUEST(__VA_ARGS__)), 0)

/* Adds to a batch that ibv_wr_start() has opened. */
void request_stage(struct endpoint *endpoint, struct request request);

/* Each returns the verb's own result. */
int request_post(struct endpoint *endpoint, struct request request);
int receive_post(struct endpoint *endpoint, struct request request);
int legacy_post(struct endpoint *endpoint, enum ibv_wr_opcode opcode, unsigned flags);

struct ibv_sge sge_at(const struct endpoint *endpoint, size_t offset, uint32_t length);

/* OP_WRITE, or OP_READ with a provider that cannot write. */
enum op last_one_sided_op(void);

void assert_failure(struct ibv_wc wc, enum ibv_wc_status status, uint32_t vendor_err);

/* Moves fresh bytes by one request of `from`, and checks them and the completions. */
void assert_transfer(struct endpoint *from, struct endpoint *to, struct request request);
void assert_send_works(struct endpoint *from, struct endpoint *to);
