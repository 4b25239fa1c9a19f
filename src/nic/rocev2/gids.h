/*
 * A RoCE port's GID table, as Linux keeps it. Entry 0 is link-local, and the addresses of the
 * port's interface follow, the host's own first. An address that goes leaves its entry unused, and
 * one that comes takes the first unused entry. With `gids=v1v2` each address has two entries: RoCE
 * v1, and then v2.
 *
 * Each process keeps its own table, under the engine's lock.
 */
#pragma once

#include "nic/core/driver.h"
#include "nic/core/model.h"
#include "transport/ib/wire.h"

/* For a struct nic_model. */
bool roce_read_gid(const struct nic_config *config, unsigned index, struct nic_gid *gid);
void roce_update_gids(const struct nic_config *config, const struct fault_set *faults,
		      nic_address_fn *on_change);

bool roce_has_v1_gids(const struct nic_config *config);

/* For a QP that took `gid` from that entry, which may hold another address by now. */
enum ib_gid_type roce_gid_type_of(const struct nic_config *config, unsigned index,
				  const uint8_t *gid);

/* The index of an address's RoCE v2 entry, or -1. */
int roce_find_gid(const struct nic_config *config, const struct in6_addr *ip);

/* Where an address vector leads. */
struct roce_path {
	struct fabric_address address; /* unused for a multicast group */
	struct nic_gid source;
	enum ib_gid_type gid_type;
	bool is_multicast;
};

/* Makes Linux's checks on an address vector, and looks for its neighbour. Returns 0 or -errno. */
int roce_resolve(const struct nic *nic, const struct ib_uverbs_qp_dest *dest,
		 struct roce_path *path);
