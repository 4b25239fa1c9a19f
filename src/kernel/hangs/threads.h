/* What the program's threads are doing, as /proc shows it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum {
	THREADS_READER_LIMIT = 64
};

struct thread_states {
	/* Each polls an empty CQ, or is blocked until something else happens. */
	bool are_all_waiting;
	bool one_polls_descriptors;
	int read_fds[THREADS_READER_LIMIT]; /* those on which a thread is blocked in read() */
	unsigned reader_count;
};

/* `is_poller` tells whether a thread keeps finding a CQ empty. All is false without /proc. */
struct thread_states threads_look(bool (*is_poller)(pid_t thread));
