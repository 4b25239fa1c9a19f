/*
 * Multicast groups, without a daemon. A member locks one byte of the file ports/NETWORK.groups, and
 * the lock is released if it dies. A sender finds the members by looking for those locks.
 *
 * A member's number is chosen by its kind of network, and must identify the member's process.
 */
#pragma once

#include "link/port.h"

#define MCAST_LAST_MEMBER ((UINT64_C(1) << 48) - 1)

struct mcast_member {
	uint16_t mcast;  /* a multicast LID */
	uint64_t number; /* at most MCAST_LAST_MEMBER */
};

/* The port must be open. Returns 0 or -errno. */
int mcast_join(struct port *port, struct mcast_member member);
void mcast_leave(struct port *port, struct mcast_member member);

/* Sets member->number to the group's lowest member at or above it. False if there is none. */
bool mcast_find_next(struct port *port, struct mcast_member *member);
