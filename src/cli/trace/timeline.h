/* `--trace FILE`: the run's records (observe/trace.h), in the Trace Event format. */
#pragma once

#include "config/run_config.h"

/* Closes `fd`. Returns 0 or -errno. */
int timeline_write(const struct run_config *config, int fd);
