/*
 * Keeps a process's statistics file (observe/process_stats.h) up to date, for one adapter. The data
 * path does nothing for it: a QP is looked at after each command, and otherwise from a timer, in
 * slices short enough to go unnoticed however many QPs there are. A failure costs only the
 * statistics.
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

/* Returns the QP's entry, for the two below. They ignore a QP that has none. */
uint32_t sampler_add(struct sampler *sampler, struct nic_qp *qp, enum ibv_qp_type type);
void sampler_note_change(struct sampler *sampler, uint32_t entry,
			 const struct ib_uverbs_modify_qp *attr);
void sampler_remove(struct sampler *sampler, uint32_t entry);
