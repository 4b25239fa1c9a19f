/* `--stats FILE`: {"devices": [{"name": "efa_0", "counters": {"tx_pkts": 2, ...}}]} */
#pragma once

#include "config/run_config.h"

/* Creates or empties the file. Returns its descriptor, or -EINVAL with a complaint. */
int stats_file_open(const char *path, struct complaint *complaint);

/* Writes the totals over the run's processes. Returns 0 or -errno. */
int stats_file_write(int fd, const struct run_config *config);
