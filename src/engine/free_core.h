/* Whether the calling thread could spin without taking time from anybody. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zero to begin with. */
struct free_core {
	uint64_t measured_at_ns;
	uint64_t other_threads_cpu_ns;
	bool is_free;
};

/* Cheap: it measures again only every few milliseconds. */
bool free_core_exists(struct free_core *core, uint64_t now_ns);
