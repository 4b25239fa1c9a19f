/* What fork(), vfork() and exit() mean to the kernel layer. */
#pragma once

#include <stdbool.h>

/*
 * Installs the fork, exit and signal hooks, once. Call it without the lock before creating a file,
 * so that a process that never uses an adapter has no hooks.
 */
void process_install_hooks(void);

/*
 * Whether the descriptor table describes this process. False in a child that ran no fork handler,
 * such as vfork()'s, which sees the parent's table but has its own descriptors. Async-signal-safe.
 */
bool process_owns_files(void);

void process_prepare_exit(void);

/*
 * Both resend the last ACKs, and are safe in a signal handler. The first is for abort() and for
 * exec, which may fail and return. The second is for _exit(), and disconnects remote peers too.
 */
void process_repeat_acks(void);
void process_end_abruptly(void);
