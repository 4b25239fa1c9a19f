/*
 * What the engine's files share. At any time either the program or the thread is in charge:
 *
 *   serving   The thread runs the devices, and peers wake it with a system call.
 *   parked    The program is polling, so peers wake nobody. The thread only checks, at each
 *             tick, that this is still so.
 */
#pragma once

#include <pthread.h>

#include "engine/core_load.h"
#include "engine/work.h"
#include "util/caller_state.h"
#include "util/lock.h"
#include "util/reactor.h"

struct engine_thread {
	pthread_t id;
	_Atomic pid_t kernel_id;
	bool is_running;
	int wake_fd;
	struct core_load core;
	int epoll_fd; /* the reactor's */
	atomic_bool must_stop;
};

/* The lock guards all but the atomics. */
struct engine {
	struct lock lock;
	_Atomic uint32_t drives; /* polls by the program; threads may lose each other's counts */
	atomic_bool is_parked;
	atomic_bool is_crowded; /* a poller's last yield has run another thread */
	uint32_t drives_when_serving_began;
	uint64_t asleep_until_ns; /* when a serving thread will wake; 0 if it need not be woken */
	struct list ports;
	unsigned holds; /* engine_hold() calls, which keep the thread without a port */
	struct list watches;
	struct list eager_watches;
	struct reactor reactor;
	uint64_t one_sided_until_ns;  /* until then, one-sided packets wake even a parked thread */
	struct engine_thread *thread; /* while there is a port or a hold, or until engine_leave() */
	struct caller_state caller;   /* of whoever is between engine_enter() and engine_leave() */
};

extern struct engine engine;

/* Each returns a mask of enum port_activity. */
unsigned engine_poll_ports(void);
unsigned engine_poll_watches(struct list *watches);
unsigned engine_poll_watches_and_timers(uint64_t now_ns);

/* Sets which packets wake the background thread. Returns whether any link's setting changed. */
bool engine_wake_for(enum link_wake wake);

/* Handing over between the program and the thread. */
void engine_begin_serving(void);
void engine_park_if_driven(void);

/* The number of threads in the process, or 0 if it cannot be found. */
unsigned engine_count_threads(void);

/* Sets engine.thread. Returns 0 or -errno. */
int engine_thread_start(void);
void engine_thread_wake(const struct engine_thread *thread);

/*
 * Without the lock: end the thread, and start it again. When engine_thread_end() returns, the
 * kernel no longer counts the thread as part of the process.
 */
void engine_thread_end(struct engine_thread *thread);
int engine_thread_run(struct engine_thread *thread);

/* Without the lock. Frees `thread`. */
void engine_thread_join(struct engine_thread *thread);
void engine_thread_free(struct engine_thread *thread);
