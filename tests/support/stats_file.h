/* The totals that `verbsim run --stats FILE` leaves behind. */
#pragma once

#include <stdint.h>

/* A counter of the run's first device. */
uint64_t stats_counter(const char *path, const char *name);
