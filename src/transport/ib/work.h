/*
 * Work requests and their outcomes, as InfiniBand's transports and an adapter exchange them.
 * Buffers stay keys and addresses until a packet needs them. So deregistering an MR fails the
 * requests that use it, as on hardware, with no need to search the queues for them.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#include "link/early_write.h"
#include "util/bits.h"

/* An adapter turns each of these into its own status and vendor code. */
enum ib_status {
	IB_OK,
	IB_FLUSHED,
	/* Local errors, at the requester or the responder. */
	IB_LOCAL_KEY,
	IB_LOCAL_RANGE,
	IB_LOCAL_RIGHTS,
	IB_LOCAL_LENGTH,
	IB_MALFORMED_WORK,
	IB_MW_BIND_ERR, /* a bind or a local invalidation has failed */
	/* Errors that a requester finds from a response, or from the lack of one. */
	IB_BAD_RESPONSE,
	IB_REM_INV_REQ_ERR,
	IB_REM_ACCESS_ERR,
	IB_REM_OP_ERR,
	IB_RETRY_EXC_ERR,
	IB_RNR_RETRY_EXC_ERR,
	/* Errors that a responder finds in a request. */
	IB_INVALID_REQUEST,
	IB_REMOTE_KEY,
	IB_REMOTE_RANGE,
	IB_REMOTE_RIGHTS,
	/* Not errors: the packet is dropped, but no work request fails. */
	IB_NO_RECEIVE,
	IB_NOT_PLACED,
	IB_STATUS_COUNT,
};

static inline bool ib_is_protection_error(enum ib_status status)
{
	return status >= IB_LOCAL_KEY && status <= IB_LOCAL_RIGHTS;
}

/* The same values as enum ibv_access_flags. */
enum ib_access {
	IB_ACCESS_LOCAL_READ = 0,
	IB_ACCESS_LOCAL_WRITE = 1 << 0,
	IB_ACCESS_REMOTE_WRITE = 1 << 1,
	IB_ACCESS_REMOTE_READ = 1 << 2,
	IB_ACCESS_REMOTE_ATOMIC = 1 << 3,
	IB_ACCESS_FLUSH_GLOBAL = 1 << 8,
	IB_ACCESS_FLUSH_PERSISTENT = 1 << 9,
	IB_ACCESS_FLUSH = IB_ACCESS_FLUSH_GLOBAL | IB_ACCESS_FLUSH_PERSISTENT,
	IB_ACCESS_ANY_REMOTE = IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_READ |
			       IB_ACCESS_REMOTE_ATOMIC | IB_ACCESS_FLUSH,
};

struct ib_sge {
	uint64_t address;
	uint32_t length;
	uint32_t key;
};

/* The memory that one QP may reach. */
struct ib_memory {
	/* Gives IB_OK, IB_LOCAL_KEY, IB_LOCAL_RANGE or IB_LOCAL_RIGHTS. The span is not empty. */
	enum ib_status (*resolve)(const struct ib_memory *memory, struct ib_sge span,
				  enum ib_access access, void **bytes);
	/* The whole of a key's MR, or all zero if the key is not an MR's. May be NULL. */
	struct write_target (*target_of)(const struct ib_memory *memory, uint32_t key);
};

/*
 * As ib_memory.resolve, for a packet's R_Key and range, which may be empty. Returns IB_OK or an
 * IB_REMOTE_* status.
 */
enum ib_status ib_resolve_remote(const struct ib_memory *memory, struct ib_sge span,
				 enum ib_access access, void **bytes);

struct ib_sge_list {
	const struct ib_sge *sges;
	unsigned count; /* at most PACKET_PART_LIMIT */
};

struct ib_slice {
	uint32_t offset;
	uint32_t length;
};

/* The out-of-line half of ib_resolve_slice(). */
enum ib_status ib_resolve_any_slice(const struct ib_memory *memory, struct ib_sge_list list,
				    struct ib_slice slice, enum ib_access access,
				    struct iovec *parts, unsigned *part_count);

/*
 * Resolves a slice of an SGE list to at most list.count iovecs. Returns IB_LOCAL_LENGTH if the list
 * is too short.
 */
static ALWAYS_INLINE enum ib_status ib_resolve_slice(const struct ib_memory *memory,
						     struct ib_sge_list list, struct ib_slice slice,
						     enum ib_access access, struct iovec *parts,
						     unsigned *part_count)
{
	if (likely(list.count == 1 && !slice.offset && slice.length - 1 < list.sges->length)) {
		*part_count = 1;
		parts->iov_len = slice.length;
		return memory->resolve(
			memory, (struct ib_sge){ list.sges->address, slice.length, list.sges->key },
			access, &parts->iov_base);
	}
	return ib_resolve_any_slice(memory, list, slice, access, parts, part_count);
}

enum ib_operation {
	IB_SEND,
	IB_SEND_WITH_IMM,
	IB_SEND_WITH_INV,
	IB_WRITE,
	IB_WRITE_WITH_IMM,
	/* These need a response of their own, not just an ACK. */
	IB_READ,
	IB_COMPARE_SWAP,
	IB_FETCH_ADD,
	IB_ATOMIC_WRITE,
	IB_FLUSH,
	/* These send nothing. The adapter carries them out, and no transport sees them. */
	IB_BIND_MW,
	IB_LOCAL_INV,
	IB_OPERATION_COUNT,
};

#define IB_MESSAGE_LIMIT (UINT32_C(1) << 31)

struct ib_request {
	/* The adapter fills these in. */
	uint64_t cookie;
	uint64_t remote_address;
	uint64_t operand; /* what an atomic swaps in, adds or writes */
	uint64_t compare;
	uint32_t rkey;
	uint32_t immediate; /* as a number; or the key to invalidate; or a flush's FETH */
	uint32_t length;    /* over the SGEs, at most IB_MESSAGE_LIMIT; 8 for an atomic; a flush's
			       range */
	uint8_t operation;
	uint8_t status; /* enum ib_status: if set, the request fails when its turn comes */
	bool is_signaled;
	bool is_fenced;
	bool is_solicited;

	/* The queue and the transport fill these in. */
	uint8_t sge_count;
	uint8_t extension_tag; /* not 0 if an extension carries the request out */
	bool is_hidden;        /* an extension's internal request: no completion, even on failure */
	uint32_t first_psn;
	uint32_t psn_count;
	uint32_t packets_per_piece; /* a long transfer may be asked for in pieces */
	struct ib_request *next;
	struct ib_sge sges[];
};

static inline struct ib_sge_list ib_request_sges(const struct ib_request *request)
{
	return (struct ib_sge_list){ request->sges, request->sge_count };
}

/* A posted receive. The adapter keeps the SGEs in place until it is asked for the QP's next one. */
struct ib_receive {
	uint64_t cookie;
	struct ib_sge_list buffers;
	const struct ib_memory *memory; /* if not the QP's own, as for a shared queue */
};

static inline enum ib_status ib_resolve_receive(const struct ib_memory *own,
						const struct ib_receive *receive,
						struct ib_slice slice, struct iovec *parts,
						unsigned *part_count)
{
	if (slice.length > IB_MESSAGE_LIMIT - slice.offset)
		return IB_LOCAL_LENGTH;
	return ib_resolve_slice(receive->memory ? receive->memory : own, receive->buffers, slice,
				IB_ACCESS_LOCAL_WRITE, parts, part_count);
}

/* The outcome of a receive. */
struct ib_recv_completion {
	uint64_t cookie;
	uint32_t length;
	uint32_t immediate;
	uint32_t psn;      /* of the message's last packet */
	uint8_t operation; /* the sender's enum ib_operation */
	uint8_t status;
	bool is_solicited;
};
