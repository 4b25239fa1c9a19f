/*
 * What the engine's files share. At any time either the program or the thread is in charge:
 *
 *   serving   The thread runs the devices, and peers wake it with a system call.
 *   parked    The program is polling, so peers wake nobody. The thread only checks, at each
 *             tick, that this is still so.
 */
#pragma once

#include <pthread.h>
#include <stdalign.h>

#include "engine/core_load.h"
#include "engine/engine.h"
#include "engine/work.h"
#include "link/shard.h"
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
	atomic_bool is_crowded; /* a poller has found that others want its core */
	atomic_bool is_waiting; /* a poller has given up its core (waiting.h) */
	atomic_bool has_long_tick;
	_Atomic uint8_t other_pollers; /* how many share a poller's core; 0 over UDP */
	uintptr_t last_waiter;         /* the thread that last gave up its core */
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

enum {
	/* Timers are checked seldom, since reading the clock costs as much as a whole poll. */
	DRIVES_PER_TIMER_CHECK = 32
};

enum shard_presence {
	SHARD_OUTSIDE,
	SHARD_INSIDE,
	SHARD_AWAITS_LOCK, /* inside, and waiting for the engine's lock or holding it */
};

/* A thread keeps its entry until it exits, however often the shards end and start again. */
struct thread_shard {
	alignas(2 * CACHE_LINE) struct shard shard;
	_Atomic uint8_t presence; /* enum shard_presence */
	bool is_taken;
	_Atomic uint32_t drives;
	struct list watches; /* while the shards are paused, these are in engine.eager_watches */
	uint64_t checked_at_ns;
	uint32_t drives_seen[SHARD_LIMIT];
};

extern struct thread_shard thread_shards[SHARD_LIMIT];
extern _Atomic unsigned thread_shards_used;
extern _Thread_local struct thread_shard *own_shard __attribute__((tls_model("initial-exec")));

/* NOLINTBEGIN(bugprone-macro-parentheses): `entry` is being declared */
#define for_each_thread_shard(entry)                                                               \
	for (struct thread_shard *entry = thread_shards;                                           \
	     (entry) < thread_shards + thread_shards_used; (entry)++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Takes the lock without biasing it, and pauses any shards. False if `limit_ns` runs out. */
bool engine_acquire(uint64_t limit_ns);

/* As engine_lock(), but fails if another thread has the lock, or if there are shards. */
bool engine_try_lock(void);

/* Call when a program's thread has taken the lock other than by its bias. May start shards. */
void shards_note_lock_user(void);
/* Makes the present pause weigh more, or less, towards ending the shards. */
void shards_count_pauses(int extra);
void shards_resume(void);
void shards_reset_in_child(void);

/* Without the lock. shards_drive() returns enum port_activity. */
bool shards_try_enter(void);
unsigned shards_drive(engine_cq_finder *find_cq, uint32_t cq_handle);
uint32_t engine_count_drives(void);

static inline void engine_release(void)
{
	if (shards_exist() && !engine.lock.nesting)
		shards_resume();
	lock_release(&engine.lock);
}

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
