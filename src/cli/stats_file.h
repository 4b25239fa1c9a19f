/* `--stats FILE`: {"devices": [{"name": "efa_0", "host": "host0", "counters": {"tx_pkts": 2,
 * ...}}]} */
#pragma once

#include <jansson.h>

#include "config/run_config.h"

/* Writes the totals over the run's processes. Returns 0 or -errno. */
int stats_file_write(int fd, const struct run_config *config);

/* An object with a member for each of the model's counters, or NULL without memory. */
json_t *stats_name_counters(const struct nic_model *model, const struct counters *counters);
