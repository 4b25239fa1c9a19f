/*
 * Keeps one adapter's faults up to date in this process: follows the run's journal and the clock,
 * and tells the port and the contexts of each change. Unless noted, calls need the engine's lock.
 */
#pragma once

#include "fault/requests.h"
#include "nic/core/model.h"
#include <infiniband/verbs.h>

struct context;

/*
 * The adapter's current faults, even if it is closed. Counts, such as that of nth=, last as long as
 * the process.
 */
struct fault_set *injector_faults(const struct nic_config *config);

/* While the adapter is open, the engine's thread listens for `verbsim fault`. */
void injector_start(const struct nic_config *config);
void injector_stop(const struct nic_config *config);

/* Subscribes the context to port and fatal events. list_remove() of in_injector undoes this. */
void injector_add_context(struct context *context);

/* In a forked child. */
void injectors_forget_all(void);

/* The port's logical and physical state, given the faults in force. */
struct port_condition {
	enum ibv_port_state state;
	enum port_physical_state physical_state;
};

struct port_condition injector_port_condition(const struct nic_config *config,
					      const struct fault_set *faults);

/* Reads the port's state from the fault journal. Needs neither the lock nor an open adapter. */
struct port_condition injector_look_up_port(const struct nic_config *config);
