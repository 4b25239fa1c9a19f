/* EFA's work requests, completions and doorbells: all that provider and device share. */
#pragma once

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

enum efa_op {
	EFA_OP_SEND = 0,
	EFA_OP_RDMA_READ = 1,
	EFA_OP_RDMA_WRITE = 2,
};

enum {
	EFA_WQE_CTRL1_OP = 0x0f,
	EFA_WQE_CTRL1_HAS_IMM = 0x10,
	EFA_WQE_CTRL1_INLINE = 0x20,
	EFA_WQE_CTRL1_META_EXTENSION = 0x40,
	EFA_WQE_CTRL1_META_DESC = 0x80,

	EFA_WQE_CTRL2_PHASE = 0x01, /* 0 on the first lap */
	EFA_WQE_CTRL2_FIRST = 0x04,
	EFA_WQE_CTRL2_LAST = 0x08,
	EFA_WQE_CTRL2_COMP_REQ = 0x10,

	EFA_WQE_CTRL3_HINTS = 0x03,
	EFA_HINT_BURST_PPS_SENSITIVE = 1,
};

struct efa_wqe_header {
	uint16_t req_id;
	uint8_t ctrl1;
	uint8_t ctrl2;
	uint16_t dest_qp_num;
	uint16_t length;    /* inline bytes, or else the number of SGEs */
	uint32_t immediate; /* the numeric value, not the verbs' big-endian word */
	uint16_t ah;
	uint8_t ctrl3;
	uint8_t reserved_15;
	uint32_t qkey;
	uint8_t reserved_20[6];
	uint16_t req_id_ex[3]; /* bits 63-16 of a 64-bit request id, lowest first */
};

enum {
	EFA_LKEY_MASK = 0xffffff
};

/* A local buffer, whose key is a 24-bit lkey, or remote memory, whose key is an rkey. */
struct efa_buffer_desc {
	uint32_t length;
	uint32_t key;
	uint64_t address;
};

enum {
	EFA_WQE_SIZE_NARROW = 64,
	EFA_WQE_SIZE_WIDE = 128,
	EFA_WQE_INLINE_NARROW = 32,
	EFA_WQE_INLINE_WIDE = 80,
	EFA_WQE_SEND_SGES = 2,
	EFA_WQE_RDMA_SGES = 1,
};

/* A wide WQE. A narrow one is its first 64 bytes, which leave no room for an inline write. */
struct efa_wqe {
	struct efa_wqe_header header;
	union {
		struct efa_buffer_desc sges[EFA_WQE_SEND_SGES];
		uint8_t inline_data[EFA_WQE_INLINE_WIDE];
		struct {
			struct efa_buffer_desc remote;
			union {
				struct efa_buffer_desc local;
				uint8_t inline_data[EFA_WQE_INLINE_WIDE];
			};
		} rdma;
	};
};

#define EFA_RX_FIRST UINT32_C(0x40000000)
#define EFA_RX_LAST UINT32_C(0x80000000)

struct efa_rx_desc {
	uint64_t address;
	uint16_t req_id;
	uint16_t length;
	uint32_t lkey_ctrl; /* EFA_LKEY_MASK, EFA_RX_FIRST, EFA_RX_LAST */
};

enum {
	EFA_CQE_PHASE = 0x01, /* 1 on the first lap */
	EFA_CQE_QUEUE = 0x06,
	EFA_CQE_HAS_IMM = 0x08,
	EFA_CQE_OP = 0x70,
	EFA_CQE_UNSOLICITED = 0x80,

	EFA_QUEUE_SEND = 1,
	EFA_QUEUE_RECV = 2,

	EFA_CQE_SIZE_SHORT = 16,
	EFA_AH_UNKNOWN = 0xffff,
	EFA_UD_PAYLOAD_OFFSET = 40,
};

/*
 * The fields after qp_num are for receives. In their place, a send's CQE has the req_id_ex of its
 * WQE. The device writes the word with `flags` last.
 */
struct efa_cqe {
	uint16_t req_id;
	uint8_t status;
	uint8_t flags;
	uint16_t qp_num;
	uint16_t length;
	uint16_t ah;
	uint16_t src_qp_num;
	uint32_t immediate;
	union {
		uint16_t length_hi; /* of an RDMA write */
		uint8_t src_addr[16];
	};
};

enum efa_status {
	EFA_STATUS_OK = 0,
	EFA_STATUS_FLUSHED = 1,
	EFA_STATUS_LOCAL_QP_INTERNAL_ERROR = 2,
	EFA_STATUS_LOCAL_UNSUPPORTED_OP = 3,
	EFA_STATUS_LOCAL_INVALID_AH = 4,
	EFA_STATUS_LOCAL_INVALID_LKEY = 5,
	EFA_STATUS_LOCAL_BAD_LENGTH = 6,
	EFA_STATUS_REMOTE_BAD_ADDRESS = 7,
	EFA_STATUS_REMOTE_ABORT = 8,
	EFA_STATUS_REMOTE_BAD_DEST_QPN = 9,
	EFA_STATUS_REMOTE_RNR = 10,
	EFA_STATUS_REMOTE_BAD_LENGTH = 11,
	EFA_STATUS_REMOTE_BAD_STATUS = 12,
	EFA_STATUS_LOCAL_UNRESPONSIVE_REMOTE = 13,
	EFA_STATUS_REMOTE_UNKNOWN_PEER = 14,
	EFA_STATUS_LOCAL_UNREACHABLE_REMOTE = 15,
	EFA_STATUS_REMOTE_FEATURE_MISMATCH = 18,
};

/*
 * In a WQE and in a CQE, the 8 bytes at these offsets have bits 63-16 of a 64-bit request id in
 * their own bits 63-16.
 */
enum {
	EFA_WQE_ID_WORD = offsetof(struct efa_wqe_header, req_id_ex) - sizeof(uint16_t),
	EFA_CQE_ID_WORD = offsetof(struct efa_cqe, qp_num),
};

#define EFA_ID_HIGH_BITS (~UINT64_C(0xffff))

/* The SQ and RQ doorbells hold only a count, in the same 16 bits. */
#define EFA_DOORBELL_COUNT UINT32_C(0x0000ffff)
#define EFA_CQ_DOORBELL_CMD_SN UINT32_C(0x60000000)
#define EFA_CQ_DOORBELL_ARM UINT32_C(0x80000000)

static_assert(sizeof(struct efa_wqe_header) == 32 && offsetof(struct efa_wqe_header, qkey) == 16 &&
		      sizeof(struct efa_wqe) == EFA_WQE_SIZE_WIDE &&
		      offsetof(struct efa_wqe, rdma.inline_data) == 48 &&
		      sizeof(struct efa_rx_desc) == 16 && sizeof(struct efa_cqe) == 32 &&
		      offsetof(struct efa_cqe, src_addr) == EFA_CQE_SIZE_SHORT,
	      "these are device ABI");
