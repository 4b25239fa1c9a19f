/*
 * A writer that loses its core inside process_vm_writev(), after the kernel has read where to
 * write. No test can make the scheduler do that, so this file stands in for that call, and for the
 * clock and the naps of the process that waits.
 */
#pragma once

#include <stdbool.h>

/* Before the fork. */
void held_writer_init(void);

/* The other process's next write is held. */
void held_writer_arm(void);
bool held_writer_is_held(void);
void held_writer_release(void);

/*
 * Each of this thread's sleeps now takes a minute by its process's clock. The last one releases the
 * writer.
 */
void held_writer_release_after_naps(unsigned count);
