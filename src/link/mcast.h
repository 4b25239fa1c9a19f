/*
 * Multicast groups, with nobody to keep them: a member holds a lock, which dies with it, on one
 * byte of its network's file ports/NETWORK.groups. A sender looks for those locks.
 *
 * A member's number is whatever lets its network find that process again.
 */
#pragma once

#include "link/port.h"

struct mcast_member {
	uint16_t mcast;
	uint32_t number;
};

/* On an open port. Returns 0 or -errno. */
int mcast_join(struct port *port, struct mcast_member member);
void mcast_leave(struct port *port, struct mcast_member member);

/* Raises member->number to that of the group's next member, if it is none itself. */
bool mcast_find_next(struct port *port, struct mcast_member *member);
