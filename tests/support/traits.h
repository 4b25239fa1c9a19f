/* How the adapters rightly differ. The generic tests take every such expectation from here. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

enum adapter_feature {
	HAS_RC = 1 << 0, /* without it, the reliable type is EFA's SRD */
	HAS_UC = 1 << 1,
	HAS_UD = 1 << 2,
	HAS_SRQ = 1 << 3,
	HAS_SRQ_RESIZE = 1 << 4,
	HAS_CQ_RESIZE = 1 << 5,
	HAS_MULTICAST = 1 << 6,
	HAS_ATOMICS = 1 << 7,
	HAS_SEND_WITH_INV = 1 << 8,
	HAS_INLINE_DATA = 1 << 9,
	HAS_QUERY_QP = 1 << 10,
	HAS_SQD = 1 << 11,
	HAS_SOLICITED_EVENTS = 1 << 12,
	/* COMM_EST, QP_ACCESS_ERR and QP_REQ_ERR. Without them, a responder's error completes its
	 * oldest receive. */
	HAS_QP_EVENTS = 1 << 13,
	HAS_CQ_OVERRUN_EVENTS = 1 << 14,
	HAS_PORT_EVENTS = 1 << 15,
	HAS_RDMA_CM = 1 << 16,
	HAS_LIDS = 1 << 17,    /* a peer is addressed by LID, and a GRH is optional */
	HAS_IP_GIDS = 1 << 18, /* RoCEv2: a GID is an IP address */
	HAS_WINDOWS = 1 << 19, /* a send can then invalidate only a window's key, not an MR's */
	HAS_DMA_BUFS = 1 << 20,
};

/* Departures from what an adapter that follows the InfiniBand specification in hardware does. */
enum adapter_quirk {
	/* A bad lkey, length or AH gives EINVAL from ibv_post_send(), not a failed completion. */
	CHECKS_ON_POSTING = 1 << 0,
	/* A UC or UD message that is longer than its receive is dropped, and the receive stays. */
	DROPS_LONG_MESSAGES = 1 << 1,
	GRANTS_EXACT_SIZES = 1 << 2, /* no queue is rounded up */
	USES_31_BIT_PSNS = 1 << 3,
	NAMES_CONNECTED_SENDER = 1 << 4,  /* src_qp and slid are valid on RC and UC too */
	IGNORES_DEST_READ_DEPTH = 1 << 5, /* any max_dest_rd_atomic but 0 serves any requester */
	REFUSES_POSTS_IN_ERROR = 1 << 6,  /* with EINVAL, rather than flushing them */
	IGNORES_MAX_SGE = 1 << 8,
	OMITS_READ_LENGTH = 1 << 9, /* a read's completion has no byte_len */
	/* Arming a CQ that holds a completion raises an event at once. */
	NOTIFIES_OF_OLD_COMPLETIONS = 1 << 10,
	SURVIVES_ERRORS = 1 << 11,          /* a failed request leaves its QP in RTS */
	OMITS_GRH = 1 << 12,                /* a UD receive has room for a GRH, but gets none */
	FAILS_QPS_ON_FATAL_ERROR = 1 << 13, /* each raises QP_FATAL before DEVICE_FATAL */
	/* A receive fails for a bad SGE even if the message does not reach that far. */
	CHECKS_WHOLE_RECEIVES = 1 << 14,
	SENDS_DATAGRAMS_BEYOND_MTU = 1 << 15, /* up to the port's max_msg_sz */
	SENDS_EVERY_QKEY_AS_GIVEN = 1 << 16,  /* even one whose high bit is set */
	/* ibv_post_send() takes an opcode that the QP lacks, and the request fails in its turn. */
	FAILS_OPCODES_LATE = 1 << 17,
	/* ibv_post_send() refuses an atomic that is too short, or whose target is misaligned. */
	CHECKS_ATOMICS_ON_POSTING = 1 << 18,
	FLAGS_EVERY_GRH = 1 << 19,    /* IBV_WC_GRH is set on RC and UC too, which place none */
	ROUNDS_READ_DEPTHS = 1 << 20, /* up to a power of two */
	GIVES_SRQS_AN_SGE = 1 << 21,  /* rather than refusing a max_sge of 0 */
	ATTACHES_IN_RESET = 1 << 22,  /* a QP may join a multicast group before INIT */
};

struct adapter_traits {
	const char *model;
	unsigned features;
	unsigned quirks;
	/* The statuses at both ends when an RC receive is too short. */
	enum ibv_wc_status short_receive_at_requester;
	enum ibv_wc_status short_receive_at_responder;
	uint8_t phys_state_when_down;
	/* By status: the vendor_err of an injected failure, or of a timeout. All 0 if there are
	 * none. */
	uint16_t vendor_errors[IBV_WC_GENERAL_ERR + 1];
};

/* An unknown model ends the process. */
const struct adapter_traits *traits_of(const char *model);

/* Of the model in TEST_MODEL, which support/with-provider and support/clients.sh set. */
const struct adapter_traits *traits(void);

static inline enum ibv_qp_type reliable_qp_type(const struct adapter_traits *adapter)
{
	return adapter->features & HAS_RC ? IBV_QPT_RC : IBV_QPT_DRIVER;
}

/* Whether the adapter under test has all of these. */
static inline bool adapter_has(unsigned features)
{
	return (traits()->features & features) == features;
}

/* Whether it has any of these. */
static inline bool adapter_does(unsigned quirks)
{
	return traits()->quirks & quirks;
}

/* The index of the GID that stands for the host's address. On RoCE, GID 0 is link-local. */
static inline uint8_t host_gid_index(void)
{
	return adapter_has(HAS_IP_GIDS);
}

bool adapter_is(const char *model);
