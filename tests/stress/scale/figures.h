/* What a workload costs this process. Each is printed as "figure NAME VALUE". */
#pragma once

#include "pair/endpoint.h"

/* Prints the CPU time, in microseconds and of all threads, since the last step ended. */
void figures_end_step(const char *name);

/* Leaves the CPU time since the last step out of every figure. */
void figures_skip_step(void);

/* Prints the CPU time of one poll, in nanoseconds. The CQ must stay empty. It counts in no step. */
void figures_time_empty_poll(struct endpoint *endpoint);

/* Prints the CPU time of all steps, and the peak resident memory. */
void figures_finish(void);
