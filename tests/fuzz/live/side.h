/*
 * One end of a program that needs no provider: a context and the objects in it, whose shapes the
 * input chooses. What is destroyed stays on the lists, so that stale handles and keys get used.
 */
#pragma once

#include <infiniband/verbs.h>

#include "fuzz/input.h"
#include "fuzz/live/node.h"

enum {
	SIDE_OBJECT_LIMIT = 6, /* of each kind */
	SIDE_SHARED_LIMIT = 64,
	SIDE_SGE_LIMIT = 3,
	SIDE_QKEY = 0x1234,
	SIDE_FIRST_PSN = 0xfffff0,
};

/* Memory that the device reads. `bytes` is NULL if a damaged command left its shape in doubt. */
struct ring {
	uint8_t *bytes;
	uint32_t size;
	uint32_t entry_size;
	uint32_t produced; /* bytes, without wrapping */
	_Atomic uint32_t *doorbell;
};

/* Any object. Each kind uses the fields that it needs. */
struct item {
	struct side *side;
	uint32_t handle;
	uint32_t number;  /* what WQEs and doorbells call it: a key, a QP number, an index */
	struct ring ring; /* a region's memory, a CQ's entries, or receives */
	uint64_t iova;

	/* Of a QP. */
	enum ibv_qp_type type;
	enum ibv_qp_state state;
	struct ibv_qp_cap cap;
	struct item *peer;
	struct item *srq;
	struct ring sends;
	struct ring reads;
	uint32_t next_psn;
};

enum kind {
	KIND_PD,
	KIND_MR,
	KIND_AH,
	KIND_CQ,
	KIND_SRQ,
	KIND_QP,
	KIND_COUNT,
};

/* How the other side reaches an adapter. */
struct side_address {
	uint16_t lid;
	struct nic_gid gid;
};

struct side {
	const struct kit *kit;
	struct side *peer;
	struct side_address address;
	struct node node;
	unsigned reports; /* enum verbsim_reports */
	enum ibv_mtu mtu;
	bool harms_rings;
	int async_fd;
	int channel;
	void *kit_state;

	unsigned counts[KIND_COUNT];
	struct item items[KIND_COUNT][SIDE_OBJECT_LIMIT];
	unsigned shared_count;
	struct iovec shared[SIDE_SHARED_LIMIT];
};

/* A request, before an adapter's format is put on it. */
struct work {
	enum ibv_wr_opcode opcode;
	unsigned flags;
	unsigned count;
	struct ibv_sge sges[SIDE_SGE_LIMIT];
	uint32_t length;
	struct ibv_sge remote;
	const struct item *ah;
};

/* An adapter's own part: what its provider would do. */
struct kit {
	const char *model;
	enum ibv_qp_type qp_types[3]; /* the first is reliable; any may repeat */
	uint32_t send_limit;          /* bytes */
	uint32_t mr_access;           /* rights that other adapters lack */
	uint32_t qp_access;

	bool (*get_context)(struct side *side);
	bool (*create_cq)(struct item *cq);
	bool (*create_srq)(struct item *srq); /* may be NULL, as may the last */
	bool (*create_qp)(struct item *qp);
	void (*post_send)(struct item *qp, const struct work *work);
	void (*post_receive)(struct item *qp, const struct work *work);
	void (*poll)(struct item *cq, bool arms);
	void (*use_extras)(struct side *side); /* verbs that other adapters lack */
};

extern const struct kit efa_kit, mana_kit, hfi1_kit, roce_kit;

/* Opens the node, but sends no command. */
void side_open(struct side *side, const struct kit *kit, const struct nic_config *config);

/* The newest, if the input has no choice left. With none, an object of zeroes. */
struct item *side_pick(struct side *side, enum kind kind);

/* Each makes its object out of picked ones. NULL if it was refused, or the list is full. */
struct item *side_alloc_pd(struct side *side);
struct item *side_reg_mr(struct side *side, const struct item *pd, struct iovec memory,
			 uint32_t access);
struct item *side_create_ah(struct side *side, const struct side_address *peer);
struct item *side_create_cq(struct side *side);
struct item *side_create_srq(struct side *side);
struct item *side_create_qp(struct side *side, enum ibv_qp_type type);
void side_create_channel(struct side *side);

bool side_modify_qp(struct item *qp, enum ibv_qp_state state);
bool side_destroy(const struct item *item, enum kind kind);

/* Attaches a QP to a multicast group or detaches it, and makes an AH for such a group. */
void side_change_membership(struct side *side);
void side_address_group(struct side *side);

/* The side's own kit. An adapter that has no SRQs or multicast is asked as hfi1 would be. */
static inline const struct kit *side_full_kit(const struct side *side)
{
	return side->kit->create_srq ? side->kit : &hfi1_kit;
}

/* The core's half of each creation, for kits. */
bool core_get_context(struct side *side, struct driver_data driver);
bool core_create_cq(struct item *cq, uint32_t depth, struct driver_data driver);
bool core_create_qp(struct item *qp, struct driver_data driver);

/* Notes memory that the device shares, as a place for stray stores. Returns it. */
void *side_share(struct side *side, void *bytes, size_t size);

/* Adds an entry, going round the end. If the side harms rings, it may be damaged first. */
void ring_put(const struct side *side, struct ring *ring, void *entry, size_t size);
