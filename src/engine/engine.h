/*
 * Runs a process's devices: on the caller's thread when it posts or polls, and otherwise on one
 * background thread. A single lock guards every device, transport, link and kernel object.
 */
#pragma once

#include <stdbool.h>

/* The lock, for the data path. */
void engine_lock(void);
void engine_unlock(void);

/*
 * The same lock, for commands. Leaving also starts or joins the background thread when the first
 * port has opened or the last has closed. Neither changes errno or is a cancellation point.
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

/* Without the lock, at exit: says what the adapters would still have said. */
void engine_prepare_exit(void);
