/*
 * Work for InfiniBand's transports, as the fuzzer's input chooses it. Each region is an allocation
 * of its own, so AddressSanitizer reports a byte touched outside it, or after it is deregistered.
 */
#pragma once

#include "sim/rc_rig.h"

/* One of the first `operations`, of up to so many packets. It may have a flaw. */
struct job_plan fuzz_job_plan(unsigned operations, uint32_t mtu, uint32_t packets);

/* Deregisters what the peer was to read or write for the job. */
void fuzz_deregister_target(struct sim_network *network, struct job_memory *memory,
			    const struct job *job);

/* The program posts that job; or, now and then, its peer takes an earlier one's memory away. */
void fuzz_use_connection(struct rc_node *node, struct job_plan plan);
