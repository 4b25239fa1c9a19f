/* Connected RC QPs that share a path, and a stand-in for their adapters that checks each call. */
#pragma once

#include "sim/network.h"
#include "sim/rc_job.h"
#include "transport/rc/rc.h"

enum {
	RC_RIG_PAIRS = 48,
	RC_RIG_JOBS = 200,
	RC_RIG_MTU = 256, /* in bytes, of rc_rig_attr() */
};

#define RC_RIG_TIMEOUT_NS NS_PER_MS

struct rc_node {
	struct rc_qp qp;
	struct rc_rig *rig;
	struct rc_node *peer;
	uint32_t first_psn;
	unsigned receives; /* how many of the peer's jobs it can still take one for */
	struct job_counter counter;

	unsigned posted;
	unsigned completed;
	unsigned next_to_receive; /* among the peer's jobs */
	struct job *jobs[RC_RIG_JOBS];
	bool has_reported_error;
	enum ib_status failure; /* from failed() */
	enum rc_side failure_side;
	bool was_failure_reported;
};

struct rc_rig {
	struct sim_network network;
	struct job_memory memory;
	struct rc_batch batches[2];
	/* A schedule's own check of a fault that the job did not plan. May be NULL. */
	void (*check_fault)(const struct rc_node *node, enum ib_status fault);
	bool is_under_garbage; /* so that outcomes mean nothing, and only their order is checked */
	unsigned pair_count;
	struct rc_node pairs[RC_RIG_PAIRS][2];
};

/* It lasts for the test. */
struct rc_rig *rc_rig_create(void);

/* The same, for one that is zeroed and part of something larger. */
void rc_rig_init(struct rc_rig *rig);

/* 24-bit PSNs, every right, and the most retries and reads. */
struct rc_attr rc_rig_attr(void);

/* Returns the QP on side 0. Both have endless receives, and a send queue of `depth`. */
struct rc_node *rc_rig_connect(struct rc_rig *rig, struct rc_attr attr, uint32_t first_psn,
			       uint32_t depth);

/* Posts and rings. NULL if the send queue is full. */
struct job *rc_node_post(struct rc_node *node, struct job_plan plan);

/* Runs until idle. Every job must then be over, and have left the right bytes. */
void rc_rig_finish(struct rc_rig *rig);
