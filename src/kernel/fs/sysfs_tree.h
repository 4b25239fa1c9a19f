/* The files under /sys that describe a run's adapters. */
#pragma once

#include "config/run_config.h"

/* The adapters have a PCI domain of their own, so that they hide no device of the machine's. */
#define SYSFS_PCI_DOMAIN "7e00"

/* Makes the tree at config->sysfs_root, whose parent exists. Returns 0 or -errno. */
int sysfs_tree_create(const struct run_config *config);

/*
 * The directory for counters of that place, under class/infiniband/DEVICE. NULL if they have none.
 */
const char *sysfs_counter_directory(enum nic_counter_place place);
