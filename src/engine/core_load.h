/* Who else wants a core, and so would lose CPU time if the calling thread spun. */
#pragma once

#include <stdint.h>

enum core_demand {
	CORE_WANTED_BY_PROGRAM, /* this process's other threads fill the cores it may use */
	CORE_WANTED_BY_OTHERS,  /* the machine has more runnable threads than cores */
	CORE_FREE,
};

struct core_load {
	int load_fd; /* /proc/loadavg; if it is -1, the machine counts as busy */
	long online_cores;
	uint64_t measured_at_ns;
	uint64_t other_threads_cpu_ns;
	enum core_demand demand;
};

/*
 * Call this on the program's thread. A file opened from the background thread could take a
 * descriptor number that the program expects to get next.
 */
void core_load_open(struct core_load *load);
void core_load_close(struct core_load *load);

/* Updates `demand`. It is cheap to call, as it measures only every few milliseconds. */
void core_load_update(struct core_load *load, uint64_t now_ns);
