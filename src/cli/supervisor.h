/* Runs a program as a child, forwards signals to it, and mirrors its stops for job control. */
#pragma once

#include <stdbool.h>

struct outcome {
	int exit_status;
	bool was_interrupted; /* SIGINT ended the program, and reached the supervisor too */
	bool has_survivors;   /* processes that the program started are still there */
};

/* Signals stay blocked afterwards, so that none interrupts the run's cleanup. */
struct outcome supervise(char *const *program);

/*
 * Dies of SIGINT. A shell abandons its loop or script only if Ctrl-C has killed the command that it
 * is waiting for.
 */
void supervisor_die_of_interrupt(void);
