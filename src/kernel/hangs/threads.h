/* What the program's threads are doing, as /proc shows it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct thread_states {
	bool are_all_waiting;  /* each polls an empty CQ, or is blocked until something else happens
				*/
	bool one_reads_events; /* from a completion channel */
	bool one_polls_descriptors;
};

/* `is_poller` tells whether a thread keeps finding a CQ empty. All is false without /proc. */
struct thread_states threads_look(bool (*is_poller)(pid_t thread));
