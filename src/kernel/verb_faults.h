/* Control verbs that fail on demand: by name, by a smaller limit, or on a broken adapter. */
#pragma once

#include "kernel/command.h"

/* With the lock, before a command runs. Returns 0, or the -errno that it must fail with. */
int verb_faults_check(const struct command_spec *spec, const struct command *command);

/* Lowers the limits that the driver has reported. */
void verb_faults_lower_limits(const struct fault_set *faults,
			      struct ib_uverbs_query_device_resp *attr);
