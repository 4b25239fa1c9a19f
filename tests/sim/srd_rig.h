/* Two SRD flows, and a stand-in for their devices that checks each call as it comes. */
#pragma once

#include "sim/network.h"
#include "transport/srd/srd.h"

enum {
	SRD_RIG_TRANSFERS = 600,
	SRD_COUNT_TIMEOUTS = COUNTER_MODEL_FIRST,
	SRD_COUNT_GIVE_UPS,
	SRD_COUNT_READ_BYTES,
};

struct transfer_plan {
	uint8_t opcode;
	uint32_t length;
	unsigned side;
	bool has_immediate;
	uint8_t rnr_retry;
	unsigned rnrs;           /* how often the target has no receive for it */
	enum srd_status refusal; /* what the target says, from `refused_from` on */
	uint32_t refused_from;
	uint64_t address;
};

struct transfer {
	struct srd_request request;
	struct transfer_plan plan;
	uint8_t *original;
	uint8_t *source; /* poisoned as soon as the request is the program's again */
	uint8_t *destination;
	uint32_t bytes_delivered;
	unsigned receives_used;
	unsigned rnrs_given;
	bool is_complete;
	bool is_withdrawn;
	enum srd_status status;
};

struct srd_rig {
	struct sim_network network;
	struct srd_flow flows[2];
	bool may_give_up;
	bool is_under_garbage; /* so that outcomes mean nothing, and only memory is checked */
	unsigned transfer_count;
	struct transfer *transfers[SRD_RIG_TRANSFERS];
};

/* It lasts for the test. */
struct srd_rig *srd_rig_create(void);

struct transfer *srd_rig_post(struct srd_rig *rig, struct transfer_plan plan);
void srd_rig_withdraw(struct srd_rig *rig, struct transfer *transfer);

/* Runs until idle. Every transfer must then be over, and have left the right bytes. */
void srd_rig_finish(struct srd_rig *rig);
