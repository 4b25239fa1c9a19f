/* What fork(), vfork() and exit() mean to the kernel layer. */
#pragma once

#include <stdbool.h>

/* Without the lock, before making a file. Until then a process has no handler of ours. */
void process_enrol(void);

/*
 * False in a child that ran no fork handler, such as vfork()'s: it sees the parent's tables, but
 * has descriptors of its own. Async-signal-safe.
 */
bool process_owns_files(void);

void process_prepare_exit(void);

/* Both are safe in a signal handler. The first is for an exec, which may fail, or an abort. */
void process_repeat_acks(void);
void process_end_abruptly(void);
