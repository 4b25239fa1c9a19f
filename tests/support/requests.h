/* Work requests on an end's own memory and its peer's. */
#pragma once

#include "support/end.h"

/* Offsets are into the end's memory and its peer's. A key of 0 stands for the right one. */
struct request {
	enum ibv_wr_opcode opcode;
	uint64_t id;
	size_t offset;
	size_t remote_offset;
	uint32_t length;
	uint32_t immediate; /* in host order; or the key to invalidate */
	uint32_t lkey;
	uint32_t rkey;
	uint32_t qkey;
	uint64_t operand; /* what an atomic adds, or compares with */
	uint64_t swap;
	unsigned flags; /* IBV_SEND_FENCE and IBV_SEND_SOLICITED */
	bool is_inline;
	bool is_unsignaled;
	bool has_no_sge;
};

/* REQUEST(OPCODE, .FIELD = VALUE...), and the same without an opcode, as for a receive. */
#define REQUEST(...) ((struct request){ .opcode = __VA_ARGS__ })
#define BUFFER(...) ((struct request){ __VA_ARGS__ })

/* Each returns what its verb does. A receive goes to the QP's SRQ, if it has one. */
int request_post(const struct end *end, struct request request);
int receive_post(const struct end *end, struct request request);
#define TRY_POST(end, ...) request_post(end, REQUEST(__VA_ARGS__))
#define TRY_RECEIVE(end, ...) receive_post(end, BUFFER(__VA_ARGS__))

/* These must succeed. */
#define POST(...) assert_int_equal(TRY_POST(__VA_ARGS__), 0)
#define RECEIVE(...) assert_int_equal(TRY_RECEIVE(__VA_ARGS__), 0)

/* A request that a test can alter or chain before it posts it. It lasts until the test ends. */
#define BUILD_WR(end, ...) wr_build(end, REQUEST(__VA_ARGS__))
struct ibv_send_wr *wr_build(const struct end *end, struct request request);
int wr_post(const struct end *end, struct ibv_send_wr *wr);

/* Adds a request to a batch that ibv_wr_start() has opened. */
void request_stage(const struct end *end, struct request request);

struct ibv_sge sge_at(const struct end *end, size_t offset, uint32_t length);

/* Sends a new pattern to the middle of the receiver's memory, and checks both completions and the
 * bytes. Returns the receive's completion. */
struct ibv_wc assert_message_arrives(const struct end *from, const struct end *to, uint32_t length);

/* A receive's completion names this sender, where the adapter and the type of QP tell of it. */
void assert_sent_by(const struct end *receiver, const struct ibv_wc *wc, struct address sender);
