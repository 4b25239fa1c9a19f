/*
 * Runs a process's devices: on the caller's thread when it posts or polls, and otherwise on one
 * background thread. A single lock guards every device, transport, link and kernel object.
 */
#pragma once

#include <stdbool.h>

#include "link/port.h"
#include "pin/pin.h"

/* The lock, for the data path. */
void engine_lock(void);
void engine_unlock(void);

/* False if the lock was not to be had in that time. */
bool engine_lock_within(uint64_t limit_ns);

/*
 * The same lock, for commands. Leaving also joins the background thread once the last port has
 * closed. The calls in between cannot be cancelled, and leave errno as it was.
 */
void engine_enter(void);
void engine_leave(void);

/* Without the lock: a poll found nothing, so let the devices work. True if they did anything. */
bool engine_drive(void);

/* With the lock: the program has armed a CQ and may sleep, so the thread must take over. */
void engine_expect_sleep(void);

/*
 * In the child of a fork() that was made between engine_enter() and engine_leave(), in place of
 * the latter: drops the ports and links without disturbing the parent's, and releases the lock.
 * The caller must forget every device; their memory is left as it is.
 */
void engine_reset_in_child(void);

/* With the lock: takes in whatever has arrived, as real adapters would have by now. */
void engine_catch_up(void);

/* With the lock: on return, no peer reads or writes these addresses by itself. */
void engine_revoke(struct address_range range);

/* With the lock: sends the ACKs that wait to travel with the program's next request. */
void engine_send_held_acks(void);

/* With the lock, at exit: says what the adapters would still have said. */
void engine_linger(enum port_exit how);

/* Without the lock. If ours is the process's only other thread, ends it until the second call. */
bool engine_suspend_thread(void);
void engine_resume_thread(void);

/* Without the lock, at exit: calls `step` under it, unless it cannot be had. */
void engine_run_at_exit(void (*step)(void));
