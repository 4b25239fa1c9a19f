/*
 * Keeps one adapter's faults up to date in this process: follows the run's journal and the clock,
 * and tells the port and the contexts of each change. Unless noted, calls need the engine's lock.
 */
#pragma once

#include "fault/requests.h"
#include "nic/core/model.h"
#include <infiniband/verbs.h>

struct context;

/* Up to date even if the adapter is closed. Counts, as for nth=, last as long as the process. */
struct fault_set *injector_faults(const struct nic_config *config);

/* While the adapter is open, the engine's thread listens for `verbsim fault`. */
void injector_start(const struct nic_config *config);
void injector_stop(const struct nic_config *config);

/* For the context's events. list_remove() of its in_injector undoes this. */
void injector_add_context(struct context *context);

/* In a forked child. */
void injectors_forget_all(void);

/* What the adapter's driver would say of its port. */
struct port_condition {
	enum ibv_port_state state;
	enum port_physical_state physical_state;
};

struct port_condition injector_port_condition(const struct nic_config *config,
					      const struct fault_set *faults);

/* The same, straight from the journal: needs neither the lock nor an open adapter. */
struct port_condition injector_look_up_port(const struct nic_config *config);
