/* The files of a run's tree that describe the host itself: its interfaces and its identity. */
#pragma once

#include "config/run_config.h"
#include "kernel/fs/sysfs_writer.h"

/* Under --hosts, these paths of the machine's lead into the tree. Ends with NULL. */
extern const char *const host_file_paths[];

/*
 * Makes the directory of the interface that the device is the first to have, if any. `pci_path` is
 * its PCI function's path from the root, or NULL if the adapter carries no IP traffic.
 */
void host_files_put_interface(struct sysfs_directory root, const struct run_config *run,
			      unsigned position, const char *pci_path);

void host_files_put_identity(struct sysfs_directory root, const struct run_config *run);
