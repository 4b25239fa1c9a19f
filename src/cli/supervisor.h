/* Runs a program as a child, and stands in for it towards signals and job control. */
#pragma once

#include <stdbool.h>

struct outcome {
	int exit_status;
	bool has_survivors; /* processes that the program started are still there */
};

/* Signals stay blocked afterwards, so that none interrupts the clearing up. */
struct outcome supervise(char *const *program);
