/*
 * The engine runs a process's devices. One lock guards every device, transport, link and kernel
 * object, and whichever thread holds it does the devices' work. Only shards run without it.
 *
 *   drive.c      the program's thread, when a poll finds its CQ empty
 *   waiting.h    how that thread gives up its core when its polls keep finding nothing
 *   thread.c     the background thread, which exists while a port is open or a hold is taken
 *   engine.c     the lock, start and stop, fork and exit
 *   shards.h     how threads with independent queues run the devices without that lock
 *   signals.c    defers the program's signal handlers while a thread is in the engine
 *   core_load.c  measures whether the background thread can spin without slowing others
 *   work.h       how a device registers its ports, timers and memory watches
 *
 * The background thread is in one of two states (state.h):
 *
 * - Serving: it runs the devices, and sleeps until a peer, a timer or a watch needs it. It parks
 *   once the program has polled more than DRIVES_BEFORE_PARKING times.
 * - Parked: the program's polls run the devices. The thread serves again when the program arms a
 *   CQ, or polls fewer than DRIVES_PER_TICK times in one tick (thread.c).
 *
 * All timers are in the reactor's one queue, and their callbacks run under the lock.
 * engine_unlock() wakes the thread if a timer is now due before the thread's sleep would end.
 */
#pragma once

#include <stdbool.h>

#include "link/port.h"
#include "pin/pin.h"

/* Take and release the engine's lock on the data path. */
void engine_lock(void);
void engine_unlock(void);

/* Returns false if the lock could not be taken within `limit_ns`. */
bool engine_lock_within(uint64_t limit_ns);

/*
 * Take and release the same lock for a control command. engine_leave() also joins the background
 * thread once the last port has closed. The calls in between cannot be cancelled, and leave errno
 * as it was.
 */
void engine_enter(void);
void engine_leave(void);

/* Gives the address of a CQ's shard id, or NULL. It is called only while there are shards. */
typedef uint64_t *engine_cq_finder(uint32_t cq_handle);

/* Without the lock, after an empty poll: runs the devices. True if the CQ may have changed. */
bool engine_drive(engine_cq_finder *find_cq, uint32_t cq_handle);

/* Without the lock: the program may have written doorbells that it does not report one by one. */
void engine_look_at_doorbells(void);

/* With the lock: the program has armed a CQ and may sleep, so the thread must take over. */
void engine_expect_sleep(void);

/*
 * Replaces engine_leave() in the child of a fork() that was made after engine_enter(). It drops the
 * ports and links without disturbing the parent's, and releases the lock. The caller must forget
 * every device; the devices' memory is not freed.
 */
void engine_reset_in_child(void);

/* With the lock: processes every packet that has arrived, as hardware would have by now. */
void engine_catch_up(void);

/* With the lock: on return, no peer process accesses these addresses directly. */
void engine_revoke(struct address_range range);

/* With the lock: sends the ACKs that wait to travel with the program's next request. */
void engine_send_held_acks(void);

/* With the lock, at exit: sends the last ACKs, which real adapters would still send. */
void engine_linger(enum port_exit how);

/*
 * Without the lock. If the background thread is the process's only other thread,
 * engine_suspend_thread() ends it and returns true. engine_resume_thread() starts it again.
 */
bool engine_suspend_thread(void);
void engine_resume_thread(void);

/* With the lock: the background thread's id in /proc, or 0. */
pid_t engine_thread_id(void);

/* Without the lock, at exit: calls `step` under the lock, or not at all if it cannot be taken. */
void engine_run_at_exit(void (*step)(void));
