/* Tells `--check` of an id that is destroyed while the program holds one of its events. */
#pragma once

#include <stdint.h>

enum {
	CM_LAST_EVENT_COUNT = 4
};

struct cm_event_history {
	uint32_t reported;                 /* how many the program has read */
	uint8_t last[CM_LAST_EVENT_COUNT]; /* their types, by their count */
};

/* Both need the engine's lock. */
void cm_audit_destroy(uint64_t user_handle, uint32_t handle, const struct cm_event_history *events);

/* Another thread may acknowledge the event, so with threads the watchdog looks again after 2 s. */
void cm_audit_look_again(uint64_t now_ns);
