/* Turns fault specs into rules for one adapter, using its opcodes, statuses and addresses. */
#pragma once

#include "config/run_config.h"
#include "fault/set.h"
#include "fault/spec.h"

/*
 * Makes a rule of each of the spec's items, as if it was given at `given_ns`. Returns 0, or -EINVAL
 * with a user_error if the spec is for other adapters.
 */
int fault_spec_bind(const struct fault_spec *spec, const struct nic_config *device,
		    uint64_t given_ns, struct fault_rule rules[FAULT_KIND_COUNT],
		    struct user_error *user_error);

/*
 * Returns a mask of the run's devices that the spec applies to on some host, by position. If none
 * match, returns 0 with a user_error.
 */
uint32_t fault_spec_find_devices(const struct fault_spec *spec, const struct run_config *run,
				 struct user_error *user_error);

/*
 * Reads the settings of the run that `place` names from its fault journal. Returns 0, -ESRCH if the
 * run is not live, or another -errno.
 */
int device_faults_find_run(const struct fabric_config *place, struct run_config *run);

/* Tells the run's other processes that rule `index` has reached its packet count and started. */
int device_faults_add_start(const struct nic_config *device, const struct fault_set *set,
			    unsigned index);

/* Adds the device's faults from the journal to `set`, reading from `*offset` and advancing it. */
int device_faults_read(const struct nic_config *device, off_t *offset, struct fault_set *set);
