/* Makes control verbs fail under `--fault`: by name, at a lowered limit, or after a fatal fault. */
#pragma once

#include "kernel/uverbs/command.h"

/* With the lock, before a command runs. Returns 0, or the -errno that it must fail with. */
int verb_faults_check(const struct command_spec *spec, const struct command *command);

/* The same for a call of rdma_cm's, such as "rdma_listen". `counters` may be NULL. */
int verb_faults_check_cm(const char *name, const struct nic_config *config,
			 struct counters *counters);

/* Lowers the limits that the driver has reported. */
void verb_faults_lower_limits(const struct fault_set *faults,
			      struct ib_uverbs_query_device_resp *attr);
