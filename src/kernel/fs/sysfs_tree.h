/* The files under /sys that describe a run's adapters. */
#pragma once

#include "config/run_config.h"
#include "kernel/fs/sysfs_writer.h"

/* The adapters have a PCI domain of their own, so that they hide no device of the machine's. */
#define SYSFS_PCI_DOMAIN "7e00"

/* Makes a host's tree at config->sysfs_root, unless it is there. Returns 0 or -errno. */
int sysfs_tree_create(const struct run_config *config);

/*
 * The directory for counters of that place, under class/infiniband/DEVICE. NULL if they have none.
 */
const char *sysfs_counter_directory(enum nic_counter_place place);

/* The files that each entry of a GID table has. */
enum gid_file {
	GID_FILE_VALUE,
	GID_FILE_TYPE,
	GID_FILE_NETDEV,
	GID_FILE_COUNT,
};

/* Relative to the port's directory. */
extern const char *const gid_file_directories[GID_FILE_COUNT];

/* `gid` is NULL for an unused entry. Returns the text's length, or -EINVAL if Linux has none. */
int sysfs_describe_gid(const struct nic_gid *gid, enum gid_file kind, char text[SYSFS_TEXT_SIZE]);
