/* One end of a conversation: a context with a QP, its CQs and registered memory. */
#pragma once

#include "adapters/efa/support/efadv_any.h"
#include "support/bytes.h"
#include "support/suite.h"
#include "support/verbs.h"
#include "support/waiting.h"

enum {
	MAX_MESSAGE = 8928,
	MIB = 1 << 20,
	MEMORY_SIZE = 8 * MIB,
	QKEY = 0x11111111,
};

/* All zero gives an SRD QP on efa_0, in RTS, that signals every request and retries RNR for ever.
 */
struct endpoint_options {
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
};

/* What another endpoint needs in order to reach this one. */
struct address {
	union ibv_gid gid;
	uint32_t qpn;
	uint32_t qkey;
	uint32_t rkey;
	uint64_t memory;
};

/* Lasts until the test ends. A test that destroys a part itself sets it to NULL. */
struct endpoint {
	struct endpoint_options options;
	struct ibv_context *context;
	struct efadv_device_attr device;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq_ex *recv_cq_ex;
	struct ibv_cq *send_cq;
	struct ibv_cq *recv_cq;
	struct ibv_qp *qp;
	struct ibv_qp_ex *qp_ex;
	uint8_t *memory; /* MEMORY_SIZE zeroed bytes, between inaccessible pages */
	struct ibv_mr *mr;
	struct address address;

	/* What requests are posted with. A test may spoil any of it. */
	struct ibv_ah *ah;
	struct address target;
	uint32_t lkey;
};

struct pair {
	struct endpoint *a;
	struct endpoint *b;
};

struct qp_description {
	struct ibv_qp_init_attr_ex core;
	struct efadv_qp_init_attr efa;
};

#define OPTIONS(...) ((struct endpoint_options){ __VA_ARGS__ })
#define ENDPOINT(...) endpoint_open(OPTIONS(__VA_ARGS__))
#define PAIR(...) pair_of(ENDPOINT(__VA_ARGS__), ENDPOINT(__VA_ARGS__))

struct endpoint *endpoint_open(struct endpoint_options options);

/* From RESET to RTS. */
void endpoint_bring_up(struct endpoint *endpoint);
void endpoint_destroy_qp(struct endpoint *endpoint);
void endpoint_deregister(struct endpoint *endpoint);

/* Makes an AH for the target, to which requests go from now on. */
void endpoint_aim(struct endpoint *endpoint, const struct address *target);

/* Aims each at the other. */
struct pair pair_of(struct endpoint *a, struct endpoint *b);

/* Further objects in the endpoint's PD, destroyed when the test ends. NULL with errno if refused.
 */
struct qp_description qp_describe(const struct endpoint *endpoint, struct endpoint_options options);
struct ibv_qp *qp_create(struct qp_description *description);
struct ibv_qp *qp_add(const struct endpoint *endpoint, struct endpoint_options options);
struct ibv_mr *mr_add(const struct endpoint *endpoint, size_t length, unsigned access);

int qp_to_init(struct ibv_qp *qp);
struct ibv_ah *ah_create(struct ibv_pd *pd, const union ibv_gid *gid);
uint16_t ah_number(struct ibv_ah *ah);
struct efadv_device_attr efa_attributes(struct ibv_context *context);

/* The default device's EFADV_DEVICE_ATTR_CAPS_*, as far as this provider knows them. */
uint32_t known_capabilities(void);
