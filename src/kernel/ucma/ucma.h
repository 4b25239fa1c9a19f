/*
 * /dev/infiniband/rdma_cm, as librdmacm uses it with a kernel that has no AF_IB: addresses are IPv4
 * or IPv6.
 */
#pragma once

/* Without the lock. `flags` are open()'s. Returns the program's descriptor or -errno. */
int ucma_open(int flags);

/* With the lock, in a forked child. The parent's ids are abandoned where they are. */
void ucma_forget_all(void);
