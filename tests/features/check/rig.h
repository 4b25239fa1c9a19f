/* Two connected ends in one process, each with a PD of its own, for a scenario to misuse. */
#pragma once

#include "pair/endpoint.h"
#include "pair/must.h"

enum {
	DEPTH = 32,
	MEMORY_BYTES = 1 << 16,
	LENGTH = 256, /* of a message, unless a scenario says otherwise */
	SEND_ID = 0x51,
	RECEIVE_ID = 0x72,
};

struct rig {
	const struct qp_kind *kind;
	bool is_buggy; /* otherwise the scenario does the same thing correctly */
	struct endpoint sender;
	struct endpoint target;
	struct ibv_srq *srq; /* the target's, in the scenarios that make one */
};

struct scenario {
	const char *name;
	void (*play)(struct rig *rig);
};

/* Each ends with an empty row. */
extern const struct scenario key_scenarios[], buffer_scenarios[], queue_scenarios[],
	request_scenarios[], srq_scenarios[], mapping_scenarios[], end_scenarios[],
	wait_scenarios[];

void rig_open(struct rig *rig);
void rig_connect(struct rig *rig);
void rig_close(struct rig *rig);

/* Gives the end a new QP on a new CQ, with a channel if there is one. */
void rig_replace_cq(struct endpoint *end, int depth, struct ibv_comp_channel *channel);

/* A signaled request from the sender, aimed at the start of the target's memory. */
struct ibv_send_wr rig_request(const struct rig *rig, enum ibv_wr_opcode opcode,
			       struct ibv_sge *sge);

/* Returns 0 or an errno. */
int rig_post(struct rig *rig, struct ibv_send_wr wr);
void rig_send(struct rig *rig, struct ibv_sge sge);
void rig_post_receive(struct rig *rig, struct ibv_sge sge);

enum ibv_wc_status rig_await(const struct endpoint *end);

/* The end's next completion must be a success, unless the scenario is buggy. */
void rig_expect(const struct rig *rig, const struct endpoint *end);

/* Posts the request. It must succeed if the scenario is not buggy, and fail if it is. */
void rig_attempt(struct rig *rig, struct ibv_send_wr wr);

/* A further region of MEMORY_BYTES, in pages of its own. */
struct ibv_mr *rig_register(const struct endpoint *end, unsigned access);

static inline struct ibv_sge sge_in(const struct ibv_mr *mr, size_t offset, uint32_t length)
{
	return (struct ibv_sge){ (uintptr_t)mr->addr + offset, length, mr->lkey };
}

static inline void deregister(struct ibv_mr *mr)
{
	must_succeed(ibv_dereg_mr(mr), "ibv_dereg_mr");
}
