/* The settings of one `verbsim run`, which its programs inherit through their environment. */
#pragma once

#include "fabric/config.h"
#include "nic/model.h"

enum {
	RUN_DEVICE_LIMIT = 32
};

/* Not to be copied: each device points at `fabric`. */
struct run_config {
	struct fabric_config fabric;
	char sysfs_root[PATH_MAX]; /* stands for /sys */
	unsigned device_count;
	struct nic_config devices[RUN_DEVICE_LIMIT];
};

/*
 * This process's settings, read from the environment on the first call, or NULL outside a run.
 * It opens no file and allocates nothing, so a libc wrapper may call it at any time.
 */
const struct run_config *run_config_get(void);
