/* One end of an RC connection: a QP, its CQs and some memory, all released when the test ends. */
#pragma once

#include "support/bytes.h"
#include "support/suite.h"
#include "support/verbs.h"
#include "support/waiting.h"

enum {
	END_MEMORY = 2 << 20,
	END_DEPTH = 64,
	END_SGES = 3,
	END_PSN = 0x10,
	END_MTU = 1024,
	ALL_ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
};

/* Zero gives an ordinary end. */
struct end_options {
	const char *device;
	const struct end *beside; /* whose context and PD to share */
	bool shares_cqs;          /* with that end too */
	bool has_one_cq;
	bool has_channel;
	bool signals_all;
	bool never_retries_rnr;
	uint8_t timeout; /* 0 for 67 ms */
	uint8_t gid_index;
	uint32_t depth;
	uint32_t cq_depth;
};

struct address {
	union ibv_gid gid;
	uint64_t memory;
	uint32_t rkey;
	uint32_t qpn;
};

struct end {
	struct end_options options;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *send_cq;
	struct ibv_cq *recv_cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	uint8_t *memory;
	struct address address;
	struct address peer;
};

/* A request on the end's own memory. Keys of 0 stand for the right ones. */
struct request {
	uint64_t id;
	uint32_t offset;
	uint32_t length;
	uint32_t remote_offset;
	uint32_t lkey;
	uint32_t rkey;
	uint32_t immediate;
	unsigned flags; /* besides IBV_SEND_SIGNALED */
	bool is_unsignaled;
	bool has_no_sge;
};

/* With TEST_UNHOOKED set, the device gets no word of what the provider does in this context. */
struct ibv_context *context_open(const char *name);
bool is_unhooked(void);

/* The QP is in INIT. */
struct end *end_open(struct end_options options);
#define END(...) end_open((struct end_options){ __VA_ARGS__ })

/* The attributes that the calls below use, and which of them go with a move to `state`. */
struct ibv_qp_attr end_attributes(const struct end *end, const struct address *peer);
int mask_for(enum ibv_qp_state state);
int end_enter(const struct end *end, struct ibv_qp_attr attr, enum ibv_qp_state state);

void end_connect(struct end *end, const struct address *peer);
/* Connects `end` with `other`, and returns the latter. */
struct end *end_join(struct end *end, struct end *other);
/* Through RESET, back to INIT. */
void end_reset(struct end *end);

struct ibv_mr *end_register(const struct end *end, size_t length, unsigned access);

/* These return 0 or an errno, and the macros insist on 0. */
int end_post(const struct end *end, enum ibv_wr_opcode opcode, struct request request);
int end_receive(const struct end *end, struct request request);
#define POST(end, opcode, ...)                                                                     \
	assert_int_equal(end_post(end, opcode, (struct request){ __VA_ARGS__ }), 0)
#define RECEIVE(end, ...) assert_int_equal(end_receive(end, (struct request){ __VA_ARGS__ }), 0)

void assert_next_fails(struct ibv_cq *cq, uint64_t id, enum ibv_wc_status status,
		       uint32_t vendor_error);

/* One send goes from one end to the other, and both complete. */
void assert_delivers(const struct end *from, const struct end *to);
