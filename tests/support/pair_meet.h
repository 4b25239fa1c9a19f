/* A pair of processes that were started separately, and so talk through named pipes. */
#pragma once

#include "pair/pair.h"

/* Waits for the other process that names the same directory. */
void pair_meet(struct pair *pair, const char *directory, bool leads);
