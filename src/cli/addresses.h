/* The addresses and network interfaces that a run's hosts get. */
#pragma once

#include "config/run_config.h"

/*
 * Gives host0's address, 127.1.N.1, in the first subnet that no live run in this network namespace
 * has. So parallel runs share neither adapters nor rdma_cm's ports. The claim lasts until this
 * process exits. Both functions return 0, or -EINVAL with a user_error.
 */
int addresses_claim_subnet(struct in6_addr *first, struct user_error *user_error);

/* Checks that sockets can use the address of each of the --hosts. */
int addresses_check_hosts(const struct run_config *config, struct user_error *user_error);

/* Gives a simulated interface to each device whose address the machine lacks. */
void addresses_name_interfaces(struct run_config *config);
