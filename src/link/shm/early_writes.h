/* link/early_write.h on a local link. Each end has at most one grant standing. */
#pragma once

#include "link/shm/link.h"

/* Harmless if none stands. */
void early_writes_revoke(struct local_link *link);
