/* Whose time the calling thread would take by spinning. */
#pragma once

#include <stdint.h>

enum core_demand {
	CORE_WANTED_BY_PROGRAM, /* this process's other threads fill the cores it may use */
	CORE_WANTED_BY_OTHERS,  /* the machine has more runnable threads than cores */
	CORE_FREE,
};

/* All zero to begin with, but for the descriptor. */
struct core_gauge {
	int load_fd;
	uint64_t measured_at_ns;
	uint64_t other_threads_cpu_ns;
	enum core_demand demand;
};

/* Returns a private descriptor, or -1, with which a gauge takes the machine to be busy. */
int core_gauge_open_load(void);

/* Cheap: it measures again only every few milliseconds. */
void core_gauge_update(struct core_gauge *gauge, uint64_t now_ns);
