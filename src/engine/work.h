/* How a device gets the engine to run it. Every call is made under the engine's lock, except that a
 * watch may be started inside a shard (shards.h), and a shard's own watch stopped. */
#pragma once

#include "link/port.h"
#include "util/list.h"

/* Opens the port and serves it; starts the background thread if need be. 0 or -errno. */
int engine_open_port(struct port *port);
void engine_close_port(struct port *port);

/* As timer_set(), for a timer that belongs to no port. Set it only while an adapter is open. */
void engine_set_timer(struct timer *timer, uint64_t deadline_ns);

/* Has the thread serve the reactor even without a port, until engine_drop(). 0 or -errno. */
int engine_hold(struct reactor **reactor);
void engine_drop(void);

/* Polls memory that a program writes without a call, such as a doorbell. Needs an open port. */
struct engine_watch {
	struct list in_engine;
	bool (*look)(struct engine_watch *watch); /* returns whether there was anything to do */
	const uint64_t *shard_id; /* of the CQ whose shard may run this eager watch; or NULL */
	bool survives_fork;       /* set in the child, for engine_reset_in_child() */
};

static inline void engine_watch_init(struct engine_watch *watch,
				     bool (*look)(struct engine_watch *))
{
	list_init(&watch->in_engine);
	watch->look = look;
	watch->shard_id = NULL;
	watch->survives_fork = false;
}

/* Both are harmless when repeated. A watch's look() may stop that watch, but no other. */
void engine_watch_start(struct engine_watch *watch);
void engine_watch_stop(struct engine_watch *watch);

/* For a cheap watch that cannot wait: its look() is also called at every empty poll of a CQ,
 * and by engine_look_at_doorbells(). */
void engine_watch_start_eager(struct engine_watch *watch);

/* True if the program has, or may have, more than one thread. */
bool engine_program_has_threads(void);
