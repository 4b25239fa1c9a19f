/* What a fault spec means to an adapter, which has its own opcodes, statuses and addresses. */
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
 * Which of the run's devices the spec is for, as a bit for each position. `host` limits them,
 * unless it is NULL. Gives 0 with a user_error.
 */
uint32_t fault_spec_find_devices(const struct fault_spec *spec, const struct run_config *run,
				 const struct in6_addr *host, struct user_error *user_error);

/* Fills in a run from its directory and name. -ESRCH if none of its processes would listen. */
int device_faults_find_run(const struct fabric_config *place, struct run_config *run);

/* Tells the run's other processes that packets have started rule `index` of the device. */
int device_faults_add_start(const struct nic_config *device, const struct fault_set *set,
			    unsigned index);

/* Adds to `set` what the journal has for the device from `*offset` on, and moves the offset. */
int device_faults_read(const struct nic_config *device, off_t *offset, struct fault_set *set);
