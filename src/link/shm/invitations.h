/* link/invitation.h on a local link. Each end has at most one invitation standing. */
#pragma once

#include "link/shm/link.h"

/* The path's invite() and write_ahead(). */
void invitation_give(struct path *path, const struct invitation *invitation);
bool invitation_use(struct path *path, const struct write_identity *write, uint64_t address,
		    const struct iovec *payload);

/* Harmless if none stands. */
void invitation_withdraw(struct local_link *link);
