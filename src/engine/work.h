/* How a device gets the engine to run it. Every call is made under the engine's lock. */
#pragma once

#include "link/port.h"
#include "util/list.h"

/* Opens the port and serves it; starts the background thread if need be. 0 or -errno. */
int engine_open_port(struct port *port);
void engine_close_port(struct port *port);

/* For a timer that belongs to no port, but is set only while an adapter is open. As timer_set(). */
void engine_set_timer(struct timer *timer, uint64_t deadline_ns);

/* Has the thread serve the reactor even without a port, until engine_drop(). 0 or -errno. */
int engine_hold(struct reactor **reactor);
void engine_drop(void);

/* Memory that a program writes without telling us, such as a doorbell. Needs an open port. */
struct engine_watch {
	struct list in_engine;
	bool (*look)(struct engine_watch *watch); /* returns whether there was anything to do */
	bool survives_fork; /* set in the child, for engine_reset_in_child() */
};

static inline void engine_watch_init(struct engine_watch *watch,
				     bool (*look)(struct engine_watch *))
{
	list_init(&watch->in_engine);
	watch->look = look;
	watch->survives_fork = false;
}

/* Both are harmless when repeated. A watch may stop itself while looking, but no other. */
void engine_watch_start(struct engine_watch *watch);
void engine_watch_stop(struct engine_watch *watch);

/* For a watch that is cheap and soon over: it also looks whenever a poll finds nothing. */
void engine_watch_start_eager(struct engine_watch *watch);

/* True if the program has, or may have, more than one thread. */
bool engine_program_has_threads(void);
