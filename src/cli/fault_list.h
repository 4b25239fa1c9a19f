/* `verbsim fault --list`. */
#pragma once

#include "config/run_config.h"

/* Prints the faults of a live run that are in force or yet to begin, and how often each has fired.
 */
void fault_list_print(const struct run_config *run);
