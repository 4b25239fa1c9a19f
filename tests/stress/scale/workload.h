/* The scale program's workloads. Each compares every byte, and ends the process if one is wrong. */
#pragma once

#include "pair/endpoint.h"

enum {
	/*
	 * The ACK of the first write starts hfi1's negotiation of TID RDMA, and the second write
	 * completes after it.
	 */
	WORKLOAD_NEGOTIATING_REQUESTS = 2
};

struct workload {
	const struct qp_kind *kind;
	const struct pair *pair; /* with a process on another host */
	uint32_t count;
	const char *leader_ip;
};

/* `count` QPs that share a few CQs; with a CQ each, on one channel; with writes fit for TID. */
void load_qps(const struct workload *workload);
void load_cqs(const struct workload *workload);
void load_long_writes(const struct workload *workload);

/* `count` QPs, connected by rdma_cm all at once. */
void load_connections(const struct workload *workload);

void load_regions(const struct workload *workload);

/* One RDMA write of `count` bytes. */
void load_write(const struct workload *workload);

/* `count` processes on one adapter, without a pair. The second also has one more refused. */
void load_processes(const struct workload *workload);
void load_all_slots(const struct workload *workload);

/* As pair_swap(), of any number of words. */
void workload_swap_words(const struct workload *workload, uint32_t *words, size_t count);

/* Posts one request, of one buffer. */
void workload_post(struct endpoint *endpoint, enum ibv_wr_opcode opcode, uint64_t id,
		   struct ibv_sge sge, uint64_t remote_offset);

void workload_expect_pattern(const uint8_t *bytes, size_t length, uint64_t seed);
