/* Implements link/early_write.h on a local link. Each end has at most one active grant. */
#pragma once

#include "link/shm/link.h"

/* Does nothing if there is no active grant. */
void early_writes_revoke(struct local_link *link);
