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
	MANA_CQ_RNIC = 1 << 0 /* the CQ serves RC QPs, not the Ethernet function */
};

struct mana_cq_request {
	uint64_t buffer;
	uint16_t flags;
	uint8_t reserved[6];
};

/* An Ethernet CQ has no id until a QP uses it. The driver then leaves the reply alone. */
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

static_assert(sizeof(struct mana_cq_request) == 16 && sizeof(struct mana_cq_reply) == 8 &&
		      sizeof(struct mana_rc_qp_request) == 48 &&
		      sizeof(struct mana_rc_qp_reply) == 16,
	      "these are kernel ABI");
