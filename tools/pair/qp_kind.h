/*
 * All that differs between kinds of QP: how one is created, connected and posted to. A new adapter
 * needs a file of struct qp_kind, and rows in qp_kind.c.
 */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdint.h>

struct endpoint;

#define OPCODE_BIT(opcode) (UINT32_C(1) << (opcode))
#define SEND_OPCODES (OPCODE_BIT(IBV_WR_SEND) | OPCODE_BIT(IBV_WR_SEND_WITH_IMM))
#define WRITE_OPCODES (OPCODE_BIT(IBV_WR_RDMA_WRITE) | OPCODE_BIT(IBV_WR_RDMA_WRITE_WITH_IMM))

/* What a QP can do, given its device and the providers in use. */
struct qp_limits {
	uint32_t opcodes;        /* OPCODE_BIT() of each IBV_WR_* */
	uint32_t inline_opcodes; /* those that take IBV_SEND_INLINE */
	uint32_t send_bytes;
	uint32_t rdma_bytes;
	uint32_t inline_bytes;
	uint32_t send_sges;
	uint32_t receive_sges;
	uint32_t rdma_sges;
};

struct qp_kind {
	const char *name;
	const char *model; /* its devices are named MODEL_N */
	const char *description;
	bool waits_for_receives; /* if false, a send that finds no receive is dropped */
	bool keeps_order;
	uint32_t read_limit;     /* most outstanding reads with the most SGEs; 0 if unlimited */
	uint32_t segment_bytes;  /* whole-page RDMA of this length or more uses TID RDMA; or 0 */
	bool names_sender;       /* a receive completion has src_qp and slid */
	unsigned receive_flags;  /* the wc_flags that every receive completion has */
	uint32_t receive_prefix; /* bytes ahead of the payload, which byte_len counts */
	enum ibv_wc_opcode read_completes_as;

	/* Sets the endpoint's qp and limits. */
	void (*create)(struct endpoint *endpoint);
	/* Takes the QP from RESET to RTS, aimed at endpoint->peer. */
	void (*connect)(struct endpoint *endpoint);
	/* Posts a chain as ibv_post_send() does on an RC QP. Returns 0 or an errno. */
	int (*post)(struct endpoint *endpoint, struct ibv_send_wr *chain);
};

extern const struct qp_kind efa_srd;
extern const struct qp_kind efa_srd_wide;
extern const struct qp_kind efa_ud;
extern const struct qp_kind hfi1_rc;
extern const struct qp_kind hfi1_rc_1024;
extern const struct qp_kind mana_rc;
extern const struct qp_kind mana_rc_1024;
extern const struct qp_kind roce_rc;
extern const struct qp_kind roce_rc_1024;

/* Finds a kind by its own name, or a model's most capable kind by the model's name. */
const struct qp_kind *qp_kind_find(const char *name);

static inline bool opcode_is_send(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM;
}

static inline bool opcode_has_immediate(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

static inline bool opcode_takes_receive(enum ibv_wr_opcode opcode)
{
	return opcode_is_send(opcode) || opcode_has_immediate(opcode);
}

static inline bool qp_limits_allow(const struct qp_limits *limits, enum ibv_wr_opcode opcode,
				   bool is_inline)
{
	return (is_inline ? limits->inline_opcodes : limits->opcodes) & OPCODE_BIT(opcode);
}

static inline uint32_t qp_limits_length(const struct qp_limits *limits, enum ibv_wr_opcode opcode,
					bool is_inline)
{
	if (is_inline)
		return limits->inline_bytes;
	return opcode_is_send(opcode) ? limits->send_bytes : limits->rdma_bytes;
}
