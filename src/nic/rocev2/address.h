/*
 * RoCE's addressing: a GID is an IP address. The default host, 127.0.0.1, also answers for the
 * machine's other addresses, so that a program may use the one its host name gives. That is
 * only on the local link: over UDP an adapter has the one address that it is bound to.
 */
#pragma once

#include <rdma/ib_user_verbs.h>

#include "nic/core/model.h"

/* The interface that has the host's address, or else the loopback interface. */
const char *roce_netdev(const struct nic_config *config);

/* Fills in the fabric address, GUID, interface, link layer and GIDs. GID 0 is the host's. */
void roce_identify(const struct nic_config *config, struct nic_identity *identity);

/* The fabric address to which the adapter `from` must send to reach `gid`. */
struct fabric_address roce_resolve(const struct nic_config *from, const uint8_t gid[16]);
struct in6_addr roce_host_at(const struct nic_config *from, const struct in6_addr *ip);

/* The largest enum ibv_mtu that fits the adapter's interface over UDP, and otherwise 4096. */
uint8_t roce_active_mtu(const struct nic_config *config);

/* Linux's checks on an address vector. Returns 0 or -errno. */
int roce_check_destination(const struct nic_config *from, const struct ib_uverbs_qp_dest *dest);
