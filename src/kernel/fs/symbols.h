/*
 * /proc/kallsyms, with the symbol that Linux's RDMA core has if it can register a dma-buf.
 * libfabric's verbs provider looks for it there, and otherwise never asks the adapter.
 */
#pragma once

#define SYMBOLS_PATH "/proc/kallsyms"

/* Returns a descriptor, or VFS_ORDINARY if the machine's own file is to be used. */
int symbols_open(int flags);
