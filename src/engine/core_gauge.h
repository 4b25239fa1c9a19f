/* Whose time the calling thread would take by spinning. */
#pragma once

#include <stdint.h>

enum core_demand {
	CORE_WANTED_BY_PROGRAM, /* this process's other threads fill the cores it may use */
	CORE_WANTED_BY_OTHERS,  /* the machine has more runnable threads than cores */
	CORE_FREE,
};

struct core_gauge {
	int load_fd; /* or -1, and the machine counts as busy */
	long online_cores;
	uint64_t measured_at_ns;
	uint64_t other_threads_cpu_ns;
	enum core_demand demand;
};

/* On the program's thread: a file opened behind its back takes a number that it counts on. */
void core_gauge_open(struct core_gauge *gauge);
void core_gauge_close(struct core_gauge *gauge);

/* Cheap: it measures again only every few milliseconds. */
void core_gauge_update(struct core_gauge *gauge, uint64_t now_ns);
