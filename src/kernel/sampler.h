/*
 * Keeps a process's statistics file (observe/process_stats.h) up to date, for one adapter. The data
 * path is not involved: a QP is sampled when it is created or modified, and from a timer. The timer
 * works in short slices, so that many QPs cause no pause. A failure loses only the statistics.
 *
 * Everything here needs the engine's lock.
 */
#pragma once

#include "nic/core/driver.h"
#include "observe/process_stats.h"
#include "util/id_table.h"
#include "util/timer.h"

struct sampler {
	const struct nic_config *config;
	struct process_stats process_stats;
	struct id_table qps; /* of struct nic_qp, numbered as the statistics file's entries are */
	uint32_t next;
	struct timer timer;
};

void sampler_open(struct sampler *sampler, const struct nic_config *config,
		  const struct fabric_address *adapter, uint64_t counters_id);
/* Once every QP has been removed. */
void sampler_close(struct sampler *sampler);

/* Returns the QP's entry number for the two calls below, which do nothing if adding it failed. */
uint32_t sampler_add(struct sampler *sampler, struct nic_qp *qp, enum ibv_qp_type type);
void sampler_note_change(struct sampler *sampler, uint32_t entry,
			 const struct ib_uverbs_modify_qp *attr);
void sampler_remove(struct sampler *sampler, uint32_t entry);
