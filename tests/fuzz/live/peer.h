/*
 * Makes the far end of every local link misbehave: it damages its greeting, its packets before and
 * while they are read, and whatever else the two ends share.
 */
#pragma once

#include "rundir/config.h"

/* A whole target: any adapter's traffic. One step in `odds` is a stray store or a forged packet. */
void peer_fuzz_traffic(enum fabric_link link, unsigned odds);
