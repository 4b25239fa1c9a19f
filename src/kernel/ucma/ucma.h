/*
 * /dev/infiniband/rdma_cm, as librdmacm uses it with a kernel that has no AF_IB: addresses are IPv4
 * or IPv6.
 */
#pragma once

/* Without the lock. `flags` are open()'s. Returns the program's descriptor or -errno. */
int ucma_open(int flags);

/* With the lock, in a forked child. Forgets the parent's ids without destroying them. */
void ucma_forget_all(void);
