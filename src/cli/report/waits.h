/* Reports a hang once every process of the run that has an adapter open says that it is waiting. */
#pragma once

#include "cli/report/findings.h"

struct waits {
	json_t *by_process;
	json_t *reported; /* the processes whose wait has been explained */
};

/* Takes a process's finding, which has no message unless the process waits for a CQ. */
void waits_add(struct waits *waits, json_t *finding, struct findings *findings);
