/*
 * The user ABI of Soft-RoCE (rxe), which roce speaks: the driver's part of each command, and the
 * rings. The device owns every ring's memory, and the provider maps it.
 */
#pragma once

#include <assert.h>
#include <infiniband/verbs.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum {
	ROCE_DRIVER_ID = 14,
	ROCE_ABI_VERSION = 2,
};

/* What the provider passes to mmap() on the command descriptor. */
struct roce_map_record {
	uint64_t offset;
	uint32_t size;
	uint32_t reserved;
};

struct roce_create_qp_reply {
	struct roce_map_record receives; /* unused if the QP has an SRQ */
	struct roce_map_record sends;
};

struct roce_create_srq_reply {
	struct roce_map_record ring;
	uint32_t number;
	uint32_t reserved;
};

/* A resize stores the new ring's record at this address. */
struct roce_modify_srq_request {
	uint64_t record_address;
};

struct roce_create_ah_reply {
	uint32_t number; /* never 0 */
	uint32_t reserved;
};

/*
 * Every kind of ring has a power of two of slots, of which one stays empty. Both indices are kept
 * masked, and each is stored with release once the slots before it are done with.
 */
struct roce_ring {
	uint32_t slot_shift;
	uint32_t index_mask;
	_Alignas(128) _Atomic uint32_t producer;
	_Alignas(128) _Atomic uint32_t consumer;
	_Alignas(128) uint8_t slots[];
};

/* The sender's view of a request, which starts a send WQE. */
struct roce_work_request {
	uint64_t wr_id;
	uint32_t reserved;
	uint32_t opcode; /* enum ibv_wr_opcode */
	uint32_t flags;  /* enum ibv_send_flags */
	union {
		__be32 immediate;
		uint32_t invalidate_rkey;
	};
	union {
		struct {
			uint64_t address;
			uint32_t rkey;
		} rdma; /* also of an atomic write */
		struct {
			uint64_t address;
			uint64_t compare_add;
			uint64_t swap;
			uint32_t rkey;
		} atomic;
		struct {
			uint32_t qpn;
			uint32_t qkey;
			uint32_t reserved;
			uint32_t ah_number;
		} ud;
		struct {
			uint64_t address;
			uint64_t length;
			uint32_t lkey;
			uint32_t window_key;
			uint32_t new_key;
			uint32_t access;
		} bind;
		struct {
			uint64_t address;
			uint32_t reserved;
			uint32_t rkey;
			uint8_t placement;
			uint8_t selectivity;
		} flush;
	};
};

/* The end of a send or receive WQE. */
struct roce_buffers {
	uint32_t length; /* of inline data, or of a flush's range; otherwise the SGEs decide */
	uint32_t reserved[2];
	uint32_t sge_count;
	uint64_t reserved2;
	struct ibv_sge sges[]; /* or inline data, or the 8 bytes of an atomic write */
};

struct roce_send_wqe {
	struct roce_work_request request;
	uint8_t reserved[128];
	struct roce_buffers buffers;
};

struct roce_receive_wqe {
	uint64_t wr_id;
	uint64_t reserved;
	struct roce_buffers buffers;
};

struct roce_cqe {
	struct ibv_wc wc;
	/* verbsim's addition: nanoseconds of CLOCK_MONOTONIC, if the CQ was made for timestamps. */
	uint64_t timestamp;
};

static_assert(offsetof(struct roce_ring, consumer) == 256 && sizeof(struct roce_ring) == 384 &&
		      offsetof(struct roce_send_wqe, buffers.length) == 184 &&
		      offsetof(struct roce_send_wqe, buffers.sges) == 208 &&
		      offsetof(struct roce_receive_wqe, buffers.sges) == 40 &&
		      sizeof(struct ibv_wc) == 48,
	      "the rings are driver ABI");
