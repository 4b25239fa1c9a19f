/* link/early_write.h on a local link. Each end has at most one grant standing. */
#pragma once

#include "link/shm/link.h"

/* The path's grant_early_writes() and write_ahead(). */
void early_writes_grant(struct path *path, const struct early_write_grant *early_write_grant);
bool early_write_try(struct path *path, const struct write_identity *write, uint64_t address,
		     const struct iovec *payload);

/* Harmless if none stands. */
void early_writes_revoke(struct local_link *link);
