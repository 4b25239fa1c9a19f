/*
 * A QP with no provider: the test writes its rings and reads its CQ, as stock libmana would if no
 * hook saw it. It is connected to an ordinary end, in a context of its own.
 */
#pragma once

#include "nic/mana/abi.h"
#include "nic/mana/rings.h"
#include "support/fixture.h"

enum {
	BARE_PSN = 0x10,
	BARE_MTU = 1024,
	BARE_RING_UNITS = MANA_PAGE_SIZE / MANA_UNIT,
	BARE_CQ_DEPTH = MANA_PAGE_SIZE / sizeof(struct mana_cqe),
};

struct bare {
	struct end *end; /* lends its context, PD and memory */
	struct end *peer;
	enum ibv_qp_type type;
	uint32_t handle;
	uint32_t cq_handle;
	uint32_t ids[MANA_RC_QUEUES];
	uint8_t *rings[MANA_RC_QUEUES];
	uint32_t produced[MANA_RC_QUEUES];
	struct mana_rollback *rollback;
	struct mana_cqe *cqes;
	uint32_t consumed;
	uint32_t next_psn;
};

struct bare_send {
	struct mana_send_wqe head;
	struct mana_sge sges[2];
};

struct bare_receive {
	struct mana_recv_wqe head;
	struct mana_sge sge;
};

/* Makes the CQ and the rings, and fills in the request that would create the QP. */
struct bare *bare_prepare(struct mana_rc_qp_request *request);
/* Returns 0 or an errno. */
int bare_create_qp(struct bare *bare, const struct mana_rc_qp_request *request, size_t size);

/* The same two for UC. Its send and receive rings and their ids take the places of RC's. */
struct bare *bare_prepare_uc(struct mana_uc_qp_request *request);
int bare_create_uc_qp(struct bare *bare, const struct mana_uc_qp_request *request, size_t size);

/* In RTS. */
struct bare *bare_open(void);
struct bare *bare_open_uc(void);
void bare_connect(struct bare *bare);
void bare_enter(const struct bare *bare, enum ibv_qp_state state);

/* WQEs for the start of the memory, to be posted as they are or corrupted first. */
struct bare_send bare_send_wqe(struct bare *bare, enum mana_wqe_type type, uint32_t length);
struct bare_receive bare_receive_wqe(const struct bare *bare, uint32_t offset, uint32_t length);

/* No doorbell is rung. */
void bare_post_send(struct bare *bare, struct bare_send wqe);
/* Returns where it lies in the ring. No doorbell is rung. */
struct bare_receive *bare_post_receive(struct bare *bare, enum mana_queue queue,
				       struct bare_receive wqe);
/* Frees all of the send ring, as polling would. */
void bare_retire(const struct bare *bare);

/* The next CQE, which must have this type, and be for that queue. */
struct mana_cqe bare_next(struct bare *bare, enum mana_cqe_type type, enum mana_queue queue);
void assert_bare_fails(struct bare *bare, enum mana_queue queue, uint32_t vendor_error);
void assert_bare_stays_quiet(const struct bare *bare);
