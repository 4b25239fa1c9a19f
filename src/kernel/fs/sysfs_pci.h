/* An adapter as a PCI function, with the files that hwloc, libpciaccess and lspci read. */
#pragma once

#include "kernel/fs/sysfs_writer.h"
#include "nic/core/model.h"

/* Writes the PCI function's files, and sets `path` to its directory, relative to `root`. */
void sysfs_put_pci_function(struct sysfs_directory root, const struct nic_identity *identity,
			    unsigned bus, char path[SYSFS_TEXT_SIZE]);
