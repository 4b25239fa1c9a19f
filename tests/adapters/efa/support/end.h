/* The fixture's ends as EFA's own tests need them: with its extended CQ and its QP flags. */
#pragma once

#include "adapters/efa/support/dma_buf.h"
#include "adapters/efa/support/efadv_any.h"
#include "support/fixture.h"
#include "support/peer.h"

enum {
	MAX_MESSAGE = 8928,
	EFA_MEMORY_SIZE = PEER_MEMORY_SIZE,
};

/* All zero gives an SRD QP on efa_0, in RTS, that signals every request and retries RNR for ever.
 */
struct efa_options {
	const char *device;
	bool ud;
	bool stay_in_reset;
	bool selective_signals;
	bool has_channel;
	bool limit_rnr;
	uint8_t rnr_retry;
	uint16_t qp_flags;   /* EFADV_QP_FLAGS_* */
	uint32_t send_depth; /* 32 */
	uint32_t recv_depth; /* 32 */
	uint32_t recv_sges;  /* 2 */
	uint32_t cq_depth;   /* 256 */
	uint32_t inline_size;
	const struct test_dma_buf *recv_cq_memory;
};

struct qp_description {
	struct ibv_qp_init_attr_ex core;
	struct efadv_qp_init_attr efa;
};

#define OPTIONS(...) ((struct efa_options){ __VA_ARGS__ })
#define EFA_END(...) efa_end_create(OPTIONS(__VA_ARGS__))
#define EFA_PAIR(...) pair_of(EFA_END(__VA_ARGS__), EFA_END(__VA_ARGS__))

/* A test that destroys its QP or MR does so by the calls below. */
struct end *efa_end_create(struct efa_options options);

void end_destroy_qp(struct end *end);
void end_deregister(struct end *end);

static inline struct ibv_cq_ex *recv_cq_ex(const struct end *end)
{
	return (struct ibv_cq_ex *)end->recv_cq;
}

/* Aims each at the other. */
struct end_pair pair_of(struct end *a, struct end *b);

/* Further objects in the end's PD, destroyed when the test ends. NULL with errno if refused.
 */
struct qp_description qp_describe(const struct end *end, struct efa_options options);
struct ibv_qp *qp_add_described(struct qp_description *description);
struct ibv_qp *qp_add(const struct end *end, struct efa_options options);
struct ibv_mr *mr_add(const struct end *end, size_t length, unsigned access);

int qp_to_init(struct ibv_qp *qp);
struct ibv_ah *ah_create(struct ibv_pd *pd, const union ibv_gid *gid);
uint16_t ah_number(struct ibv_ah *ah);
struct efadv_device_attr efa_attributes(struct ibv_context *context);

/* The default device's EFADV_DEVICE_ATTR_CAPS_*, as far as this provider knows them. */
uint32_t known_capabilities(void);
