/*
 * The counters of InfiniBand's performance manager, in ports/1/counters. Linux shows them for every
 * adapter that handles management datagrams, which leaves out EFA.
 */
#pragma once

#include "nic/core/model.h"
#include "observe/counters.h"

/* NULL after the last. */
const char *port_counter_name(size_t index);

bool port_counters_exist(const struct nic_identity *identity);
uint64_t port_counter_value(size_t index, const struct nic_identity *identity,
			    const struct counters *totals);
