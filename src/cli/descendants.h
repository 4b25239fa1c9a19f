/* The processes below one of the command's children, as /proc shows them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Each of these looks at `root`, its descendants, and the rest of the process group that it leads.
 */

/* Whether any has a TCP socket that listens. */
bool descendants_listen(pid_t root);

/* The processor time that they have used. */
uint64_t descendants_cpu_ns(pid_t root);

/* Kills all of this process's descendants, including the orphans that it has adopted, and reaps
 * them. */
void descendants_kill_all(void);
