/*
 * MANA's work requests, completions and doorbells: all that provider and device share.
 *
 * A work queue is a ring of 32-byte units, indexed freely modulo 2^27. A WQE is an 8-byte header,
 * out-of-band data (OOB), SGEs, and zeros up to a whole unit. It may run past the end of the ring
 * and go on at its start, but neither its first unit nor an SGE is ever split.
 *
 * A WQE has no valid bit, and a context's queues overwrite each other's doorbells. The rollback
 * block tells the device when an RC QP's send WQE is fully written. For a receive WQE, or a UC QP's
 * send WQE, the device can be sure only if the provider has promised VERBSIM_REPORTS_RECEIVES. The
 * provider then stores `control` last, with release ordering, when it is ready for the WQE's
 * completion. The device, which zeroes each such WQE that it consumes, need only load that word
 * with acquire ordering and find it not zero.
 *
 * Stock libmana makes no such promise. Under the hooks, each of its posts is followed by
 * verbsim_sq_doorbell(). At that point the doorbell still names that QP, unless another thread has
 * rung it since.
 */
#pragma once

#include <assert.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum {
	MANA_UNIT = 32,
	MANA_INDEX_MASK = (1 << 27) - 1,
	MANA_PSN_MASK = 0xffffff,
	MANA_MAX_SEND_WQE = 512, /* bytes */
	MANA_MAX_RECV_WQE = 256,
};

/* Send queues and receive queues have separate ids, whose low bits give the queue's role. */
enum {
	MANA_ID_MASK = 0xffffff,
	MANA_ID_ROLE = 0x3,

	MANA_ROLE_REQUESTER_SQ = 0,
	MANA_ROLE_RESPONDER_SQ = 1,
	MANA_ROLE_MEMORY_SQ = 2,
	MANA_ROLE_RESPONDER_RQ = 0,
	MANA_ROLE_REQUESTER_RQ = 1,
};

enum {
	MANA_WQE_PADDING_SGES = 0x1f, /* a field of `padding`; 0 in a receive WQE */

	/* Fields of `control`. Only a send WQE includes padding in its SGE count. */
	MANA_WQE_SGES = 0x000000ff,
	MANA_WQE_OOB_SIZE = 0x00000700,
	MANA_WQE_OOB_IN_SGL = 0x00000800,
	MANA_WQE_MTU = 0x3fff0000, /* bytes */
	MANA_WQE_CHECK_SN = 0x40000000,

	/* Values of MANA_WQE_OOB_SIZE. */
	MANA_OOB_RECV = 2,      /* 8 bytes */
	MANA_OOB_SEND = 6,      /* 24 bytes */
	MANA_OOB_WRITE_IMM = 7, /* 40 bytes: a struct mana_write_imm comes before the SGEs */
};

struct mana_wqe_header {
	uint32_t padding;
	uint32_t control;
};

enum mana_wqe_type {
	MANA_WQE_SEND = 2,
	MANA_WQE_SEND_IMM = 3,
	MANA_WQE_WRITE = 5,
	MANA_WQE_WRITE_IMM = 6,
	MANA_WQE_READ = 7,
};

#define MANA_SEND_TYPE UINT32_C(0x0000001f)
#define MANA_SEND_FENCE UINT32_C(0x00000020)
#define MANA_SEND_SIGNALED UINT32_C(0x00000040)
#define MANA_SEND_SOLICITED UINT32_C(0x00000080)
#define MANA_SEND_PSN UINT32_C(0xffffff00) /* the request's first PSN */

/* The first unit of a send WQE. Immediates are numeric values, not the verbs' big-endian words. */
struct mana_send_wqe {
	struct mana_wqe_header header;
	uint32_t request; /* MANA_SEND_* */
	uint32_t ssn;     /* 24 bits; 1 for the first request after RTS */
	union {
		uint32_t immediate; /* of a send */
		struct {
			uint32_t address_high;
			uint32_t address_low;
			uint32_t rkey;
			uint32_t length;
		} rdma;
	};
};

struct mana_write_imm {
	uint32_t immediate;
	uint8_t reserved[12];
};

/* What precedes the SGEs of a receive WQE. `psn_start` is a read's first PSN, and otherwise 0. */
struct mana_recv_wqe {
	struct mana_wqe_header header;
	uint32_t psn_start;
	uint32_t psn_range;
};

/* An empty list, and a read's send WQE, have one dummy SGE: this address, key 0 and size 0. */
enum {
	MANA_DUMMY_ADDRESS = 1
};

struct mana_sge {
	uint64_t address;
	uint32_t key;
	uint32_t size;
};

/* `slots` counts SGEs and a struct mana_write_imm. */
static inline uint64_t mana_send_wqe_units(uint64_t slots)
{
	return 1 + (slots + 1) / 2;
}

static inline uint64_t mana_recv_wqe_units(uint64_t sges)
{
	return 1 + sges / 2;
}

enum {
	MANA_ROLLBACK_SIGNATURE = 0x4b424c52 /* "RLBK" */
};

/*
 * Follows an RC QP's send ring, and bounds the WQEs that may have to be sent again. The
 * provider stores the indices with release ordering, zeroes them at RESET, and never loads them.
 */
struct mana_rollback {
	uint32_t signature;
	uint32_t size;
	_Atomic uint32_t left;  /* just past the last retired WQE */
	_Atomic uint32_t right; /* the start of the newest WQE */
};

enum mana_cqe_type {
	MANA_CQE_UC_SENT = 1, /* every send request up to the next signaled one is finished */
	MANA_CQE_SEND = 3,    /* these four report a receive */
	MANA_CQE_SEND_IMM = 4,
	MANA_CQE_SEND_INV = 5,
	MANA_CQE_WRITE_IMM = 6,
	MANA_CQE_ARMED = 7, /* every send request up to `psn` is finished */
	MANA_CQE_ERROR = 34,
};

/* Fields of `kind`. */
#define MANA_CQE_TYPE UINT32_C(0x000000ff)
#define MANA_CQE_VENDOR_ERROR UINT32_C(0x0003ff00)
/* Fields of `aeth`. The syndrome of an ACK has none of the bits of MANA_CQE_NOT_ACK. */
#define MANA_CQE_MSN UINT32_C(0x00ffffff)
#define MANA_CQE_SYNDROME UINT32_C(0xff000000)
#define MANA_CQE_NOT_ACK UINT32_C(0xe0000000)
/* Fields of `owner`. Entry k of a CQ of N entries has lap (k / N + 1) % MANA_CQ_LAPS. */
#define MANA_CQE_QUEUE_ID UINT32_C(0x00ffffff)
#define MANA_CQE_IS_SQ UINT32_C(0x01000000)
#define MANA_CQE_LAP UINT32_C(0xe0000000)

enum {
	MANA_CQ_LAPS = 8
};

/* The device makes `owner` visible last. The provider never writes a CQE. */
struct mana_cqe {
	uint32_t kind;
	union {
		uint32_t length; /* of a receive */
		uint32_t aeth;   /* of any other CQE */
	};
	uint32_t psn; /* MANA_PSN_MASK */
	uint32_t immediate;
	uint32_t wqe_offset; /* of a receive: its WQE's index times MANA_UNIT */
	uint8_t reserved[40];
	uint32_t owner;
};

/* Copies the fields before `reserved`, word by word: a wider load would stall on recent stores. */
static inline void mana_cqe_copy_report(struct mana_cqe *to, const volatile struct mana_cqe *from)
{
	to->kind = from->kind;
	to->length = from->length;
	to->psn = from->psn;
	to->immediate = from->immediate;
	to->wqe_offset = from->wqe_offset;
}

/* The codes that the device writes. Hardware has more. */
enum mana_vendor_error {
	MANA_ERROR_NONE = 0,
	MANA_ERROR_BAD_REQUEST = 0x003,
	MANA_ERROR_PACKET_LENGTH = 0x005,
	MANA_ERROR_RKEY_UNKNOWN = 0x043,
	MANA_ERROR_RKEY_RIGHTS = 0x083,
	MANA_ERROR_RKEY_RANGE = 0x0c3,
	MANA_ERROR_RECV_TOO_SHORT = 0x102,
	MANA_ERROR_RECV_MALFORMED = 0x109,
	MANA_ERROR_READ_LENGTH = 0x10f,
	MANA_ERROR_RECV_KEY_UNKNOWN = 0x143,
	MANA_ERROR_NAK_INVALID_REQUEST = 0x161,
	MANA_ERROR_NAK_ACCESS = 0x162,
	MANA_ERROR_NAK_OPERATION = 0x163,
	MANA_ERROR_RNR_RETRIES = 0x164,
	MANA_ERROR_RECV_KEY_RIGHTS = 0x183,
	MANA_ERROR_RECV_KEY_RANGE = 0x1c3,
	MANA_ERROR_RETRIES = 0x1c6,
	MANA_ERROR_DISABLED = 0x1c7, /* flushed, because the QP failed for another reason */
	MANA_ERROR_SEND_KEY_RIGHTS = 0x206,
	MANA_ERROR_SEND_KEY_RANGE = 0x207,
	MANA_ERROR_SEND_KEY_UNKNOWN = 0x208,
	MANA_ERROR_SEND_WQE_SIZE = 0x210,
	MANA_ERROR_SEND_WQE_FIELD = 0x211,
	MANA_ERROR_SEND_WQE_TYPE = 0x215,
	MANA_ERROR_SEND_LENGTH = 0x216,
	MANA_ERROR_SEND_MTU = 0x217,
	MANA_ERROR_FLUSHED = 0xfff, /* the provider's code for the requests that it flushes */
};

/* Byte offsets of 64-bit words in a context's doorbell page, and what their high halves hold. */
enum mana_doorbell {
	MANA_DOORBELL_SEND = 0x000, /* the producer index times MANA_UNIT */
	MANA_DOORBELL_RECV = 0x400, /* likewise */
	MANA_DOORBELL_PSN = 0x408,  /* the PSN that should yield a MANA_CQE_ARMED */
	MANA_DOORBELL_CQ = 0x800,   /* the CQ index and the arm bit: see the masks below */
};

/*
 * A doorbell's low half. The count is the number of new WQEs for a receive doorbell, 1 for a PSN
 * doorbell, and otherwise 0.
 */
#define MANA_DOORBELL_ID UINT32_C(0x00ffffff)
#define MANA_DOORBELL_COUNT UINT32_C(0xff000000)
/* The index starts at the number of entries, and wraps at MANA_CQ_LAPS times that. */
#define MANA_DOORBELL_CQ_INDEX UINT32_C(0x7fffffff)
#define MANA_DOORBELL_CQ_ARM UINT32_C(0x80000000)

static_assert(sizeof(struct mana_send_wqe) == MANA_UNIT &&
		      offsetof(struct mana_send_wqe, rdma) == 16 && sizeof(struct mana_sge) == 16 &&
		      sizeof(struct mana_write_imm) == sizeof(struct mana_sge) &&
		      sizeof(struct mana_recv_wqe) == sizeof(struct mana_sge) &&
		      sizeof(struct mana_rollback) == 16 && sizeof(struct mana_cqe) == 64 &&
		      offsetof(struct mana_cqe, wqe_offset) == 16 &&
		      offsetof(struct mana_cqe, owner) == 60,
	      "these are device ABI");
