/*
 * RoCE's addressing: a GID is an IP address, and an adapter's fabric address is its host's.
 *
 * An adapter has other addresses too (gids.h), and a sender must find the host behind each:
 *
 * - The link-local one is made from a MAC address that holds the host's IPv4 address.
 * - On the local link, the default host, 127.0.0.1, answers for the machine's other addresses, so
 *   that a program may use the one that its host name gives.
 * - For any other, the host leaves its own address in the fabric's file ports/ADDRESS.host. That
 *   too works only on the local link: over UDP an adapter is bound to its host's one address.
 */
#pragma once

#include "nic/core/model.h"

/* The keys that every RoCE model starts with. */
enum roce_key {
	ROCE_KEY_MTU,
	ROCE_KEY_GIDS,
	ROCE_KEY_COUNT,
};

extern const char *const roce_mtu_names[];
extern const char *const roce_gid_layouts[];

#define ROCE_KEYS                                                                                  \
	[ROCE_KEY_MTU] = { .name = "mtu",                                                          \
			   .choices = roce_mtu_names,                                              \
			   .help = "the port's active MTU; 4096, or the interface's over UDP, "    \
				   "unless set" },                                                 \
	[ROCE_KEY_GIDS] = { .name = "gids",                                                        \
			    .choices = roce_gid_layouts,                                           \
			    .help = "v1v2 lists each address twice, as mlx5 does; v2 unless set" }

/* The interface that has the host's address: a simulated one, or the machine's. */
const char *roce_netdev(const struct nic_config *config);

/* Fills in the fabric address, GUID, interface and link layer. */
void roce_identify(const struct nic_config *config, struct nic_identity *identity);

struct fabric_address roce_address_of(const struct in6_addr *host);

/* A host as a number of 33 bits, and the link-local address of its adapter of that index. */
uint64_t roce_host_number(const struct in6_addr *host);
struct in6_addr roce_link_local(uint64_t host_number, unsigned index);

/* The host to which the adapter `from` must send to reach `ip`. */
struct in6_addr roce_host_at(const struct nic_config *from, const struct in6_addr *ip);

/* Lets other hosts find this one by a further address, or ends that. */
void roce_advertise(const struct nic_config *config, const struct in6_addr *ip, bool is_present);

/* Ethernet has no LIDs, but multicast groups are numbered by one all the same. */
uint16_t roce_multicast_lid(const struct in6_addr *group);

/* The key `mtu`; or the largest enum ibv_mtu that fits the interface over UDP; or 4096. */
uint8_t roce_active_mtu(const struct nic_config *config);
uint8_t roce_mtu_limit(const struct nic_config *config);
