/* Runs a program as a child, and stands in for it towards signals and job control. */
#pragma once

#include <stdbool.h>

struct outcome {
	int exit_status;
	bool was_interrupted; /* SIGINT came to us too, and ended the program */
	bool has_survivors;   /* processes that the program started are still there */
};

/* Signals stay blocked afterwards, so that none interrupts the clearing up. */
struct outcome supervise(char *const *program);

/* A shell ends its loop or script only if Ctrl-C has killed the command that it is waiting for. */
void supervisor_die_of_interrupt(void);
