/* A QP whose rings and doorbells the test can read, and whose CQEs the test writes. */
#pragma once

#include <infiniband/verbs.h>
#include <limits.h>

#include "adapters/mana/provider/stand_in.h"
#include "nic/mana/rings.h"
#include "support/suite.h"
#include "support/verbs.h"

enum {
	CQ_ID = 7,
	SEND_ID = 0x200,
	RECV_ID = 0x100,
	READ_ID = 0x101,
	FIRST_PSN = 0x10,
	CHAIN_LIMIT = 256,
};

struct played_cq {
	struct ibv_cq *cq;
	struct mana_cqe *entries;
	uint32_t depth;
	uint64_t written;
};

/* A field left 0 means 16 requests and one SGE a side, FIRST_PSN, MTU 1024, and one CQ of 64. */
struct rig_options {
	struct ibv_qp_cap cap;
	uint32_t psn;
	enum ibv_mtu mtu;
	bool is_uc;
	bool signals_all;
	bool has_two_cqs;
};

struct rig {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct played_cq *send_cq;
	struct played_cq *recv_cq;
	struct ibv_qp *qp; /* in RTS; destroyed when the test ends, unless set to NULL */
	struct mana_rc_qp_request queues;
	struct mana_rollback *rollback; /* only on RC */
	uint64_t *doorbells;
	uint64_t last_wr_id; /* requests are numbered from 1 */
};

#define RIG(...) rig_create((struct rig_options){ __VA_ARGS__ })
struct rig *rig_create(struct rig_options options);
void rig_connect(struct rig *rig, uint32_t psn, enum ibv_mtu mtu);

/* Another QP on the rig's CQs, for the test to destroy. Its send ids are SEND_ID - RECV_ID higher.
 */
struct ibv_qp *rig_add_qp(struct rig *rig, uint32_t qpn, struct ibv_qp_cap cap);

static inline uint8_t *ring_of(const struct rig *rig, enum mana_queue queue)
{
	return pointer_from(rig->queues.buffers[queue]);
}

/* Returns the value last stored, and clears it. 0 means that the doorbell was not rung. */
uint64_t take_doorbell(struct rig *rig, enum mana_doorbell doorbell);

/* `hex` gives 32-bit words, with spaces between them. */
void assert_words(const void *memory, const char *hex);

/* Requests. Each SGE has address 0x1000 and key 0x77. */

#define REMOTE_ADDRESS UINT64_C(0xaabbccdd00112233)

/* Signaled, with rkey 0x55 and the immediate 0x11223344. It lasts until the test ends. */
struct ibv_send_wr *request(struct rig *rig, enum ibv_wr_opcode opcode, int sges, uint32_t length);
/* These three return what the verb does. */
int post(struct rig *rig, struct ibv_send_wr *wr);
int post_receives(struct rig *rig, int count, int sges);
int post_sends(struct rig *rig, int count);

/* The device's part */

/* Adds the lap to `cqe.owner`. */
void write_cqe(struct played_cq *cq, struct mana_cqe cqe);
void acknowledge(struct rig *rig, uint32_t psn);
void finish_uc_send(struct rig *rig);
void deliver(struct rig *rig, enum mana_cqe_type type, uint32_t wqe_offset, uint32_t length);
void fail_sends(struct rig *rig, uint32_t vendor_error, uint32_t psn);
void fail_receives(struct rig *rig, uint32_t vendor_error);

/* Polls of one entry, on the send CQ. */
struct ibv_wc rig_expect_completion(struct rig *rig, uint64_t wr_id, enum ibv_wc_status status);
void expect_nothing(struct rig *rig);

/* For a case in which the stock libmana misbehaves, in the way that is given. */
#define BUILTIN_CASE(name, stock_behaviour) TEST_CASE_SINCE(UINT_MAX, name)
