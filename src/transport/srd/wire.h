/* SRD's packets, little-endian. AWS does not publish the real formats, so these are our own. */
#pragma once

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

enum {
	SRD_MTU = 8928,   /* payload bytes in one packet */
	SRD_WINDOW = 256, /* unanswered PSNs on a flow */
};

/* Just short of the wrap, so that every flow of any length crosses it. */
#define SRD_FIRST_PSN UINT32_C(0xffffff00)

enum srd_opcode {
	SRD_OP_SEND = 1,
	SRD_OP_WRITE,
	SRD_OP_READ,
	SRD_OP_DATAGRAM, /* a UD send: no PSN, no response */
	SRD_OP_ACK,
	SRD_OP_READ_DATA,
	SRD_OP_END, /* all the data of a read or a write has arrived; see SRD_AWAITS_END */
	SRD_OP_COUNT,
};

enum srd_status {
	/* Statuses that a responder sends. */
	SRD_OK,
	SRD_BAD_DEST_QPN,
	SRD_FEATURE_MISMATCH,
	SRD_UNKNOWN_PEER,
	SRD_BAD_ADDRESS,
	SRD_BAD_LENGTH,
	SRD_RNR,
	/*
	 * Success, for the last segment of a read or a write. The responder cannot tell when all
	 * the segments are done, and asks for an END packet then. The request completes with that.
	 */
	SRD_AWAITS_END,
	/* Statuses that the requester determines itself. */
	SRD_BAD_REPLY,
	SRD_UNRESPONSIVE, /* the peer has answered before */
	SRD_UNREACHABLE,
	SRD_STATUS_COUNT,
};

enum srd_flag {
	SRD_FLAG_IMMEDIATE = 1 << 0,
	SRD_FLAG_UNSOLICITED = 1 << 1, /* the immediate is meant to use no receive */
	SRD_FLAG_ENDS_READ = 1 << 2,   /* an END without this flag follows a write */
};

/* Each segment names the whole transfer, so that no part of a forbidden one is carried out. */
struct srd_rdma_header {
	uint64_t address;
	uint32_t rkey;
	uint32_t length;
	uint32_t segment_offset;
	uint32_t segment_length;
};

struct srd_header {
	uint8_t opcode;
	uint8_t flags;
	uint16_t dest_qpn;
	uint16_t src_qpn;
	uint16_t reserved;
	uint32_t psn;
	uint32_t oldest_psn; /* the requester needs no response to anything before this */
	uint32_t qkey;
	uint32_t immediate;
	struct srd_rdma_header rdma; /* only in writes and reads */
};

/* The response to `count` PSNs from `psn`, all with one status. It is not cumulative. */
struct srd_reply {
	uint8_t opcode;
	uint8_t status;
	uint16_t count;
	uint32_t psn;
};

static_assert(offsetof(struct srd_header, rdma) == 24 && sizeof(struct srd_header) == 48 &&
		      sizeof(struct srd_reply) == 8,
	      "a send of 32 bytes crosses a local link in one cache line");

enum srd_trait {
	SRD_IS_REPLY = 1 << 0,
	SRD_IS_RDMA = 1 << 1,
	SRD_HAS_PAYLOAD = 1 << 2,
	SRD_IS_ANSWERED = 1 << 3,
};

struct srd_opcode_row {
	uint8_t header_length; /* 0 for no such opcode */
	uint8_t traits;
};

static const struct srd_opcode_row srd_opcodes[SRD_OP_COUNT] = {
	[SRD_OP_SEND] = { offsetof(struct srd_header, rdma), SRD_IS_ANSWERED | SRD_HAS_PAYLOAD },
	[SRD_OP_WRITE] = { sizeof(struct srd_header),
			   SRD_IS_ANSWERED | SRD_IS_RDMA | SRD_HAS_PAYLOAD },
	[SRD_OP_READ] = { sizeof(struct srd_header), SRD_IS_ANSWERED | SRD_IS_RDMA },
	[SRD_OP_DATAGRAM] = { offsetof(struct srd_header, rdma), SRD_HAS_PAYLOAD },
	[SRD_OP_ACK] = { sizeof(struct srd_reply), SRD_IS_REPLY },
	[SRD_OP_READ_DATA] = { sizeof(struct srd_reply), SRD_IS_REPLY | SRD_HAS_PAYLOAD },
	[SRD_OP_END] = { offsetof(struct srd_header, rdma), SRD_IS_ANSWERED },
};

/* How many packets a burst stands for. */
static inline uint32_t srd_packets_in(uint32_t payload_length)
{
	return payload_length <= SRD_MTU ? 1 : (payload_length + SRD_MTU - 1) / SRD_MTU;
}
