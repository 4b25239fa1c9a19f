/* The MANA driver's part of each uverbs command: Linux's ABI, newer than distributions' headers. */
#pragma once

#include <assert.h>
#include <stdint.h>

enum {
	MANA_DRIVER_ID = 20,
	MANA_ABI_VERSION = 1,
	MANA_PCI_VENDOR = 0x1414,

	MANA_PAGE_SIZE = 4096, /* the doorbell page's size, and any queue's minimum */
	MANA_DOORBELL_KEY = 0, /* that page's mmap offset */
};

enum {
	MANA_CONTEXT_HAS_PDNS = 1 << 0 /* the driver takes a struct mana_pd_request */
};

struct mana_context_reply {
	uint64_t comp_mask;
};

enum {
	MANA_PD_SHORT_PDN = 1 << 0 /* the PD's number must fit in 16 bits */
};

struct mana_pd_request {
	uint32_t comp_mask;
	uint8_t reserved[4];
};

struct mana_pd_reply {
	uint32_t pdn;
	uint8_t reserved[4];
};

/* Only older drivers read this bit. They make a CQ for the Ethernet function without it. */
enum {
	MANA_CQ_RNIC = 1 << 0
};

struct mana_cq_request {
	uint64_t buffer;
	uint16_t comp_mask;
	uint8_t reserved[6];
};

/* An Ethernet CQ has no id until a QP uses it, so its driver leaves the reply alone. */
#define MANA_CQ_NO_ID UINT32_MAX

struct mana_cq_reply {
	uint32_t id;
	uint8_t reserved[4];
};

/* The four queues of an RC QP, in the order of the request and the reply. */
enum mana_queue {
	MANA_REQUESTER_SQ, /* send requests; its size includes the rollback block */
	MANA_RESPONDER_SQ, /* used only by the device */
	MANA_REQUESTER_RQ, /* where RDMA reads put their data */
	MANA_RESPONDER_RQ, /* posted receives; its id is the QP number */
	MANA_RC_QUEUES
};

struct mana_rc_qp_request {
	uint64_t buffers[MANA_RC_QUEUES];
	uint32_t sizes[MANA_RC_QUEUES];
};

struct mana_rc_qp_reply {
	uint32_t ids[MANA_RC_QUEUES];
};

/* The three queues of a UC QP, likewise. */
enum mana_uc_queue {
	MANA_UC_SQ,        /* send requests, with no rollback block */
	MANA_UC_RQ,        /* posted receives; its id is the QP number */
	MANA_UC_MEMORY_SQ, /* for memory management; no provider posts to it */
	MANA_UC_QUEUES
};

struct mana_uc_qp_request {
	uint64_t buffers[MANA_UC_QUEUES];
	uint32_t sizes[MANA_UC_QUEUES];
	uint32_t comp_mask;
};

struct mana_uc_qp_reply {
	uint32_t ids[MANA_UC_QUEUES];
	uint8_t reserved[4];
};

static_assert(sizeof(struct mana_context_reply) == 8 && sizeof(struct mana_pd_request) == 8 &&
		      sizeof(struct mana_pd_reply) == 8 &&
		      sizeof(struct mana_uc_qp_request) == 40 &&
		      sizeof(struct mana_uc_qp_reply) == 16 &&
		      sizeof(struct mana_cq_request) == 16 && sizeof(struct mana_cq_reply) == 8 &&
		      sizeof(struct mana_rc_qp_request) == 48 &&
		      sizeof(struct mana_rc_qp_reply) == 16,
	      "these are kernel ABI");
