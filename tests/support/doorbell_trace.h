/*
 * Records every value stored in a doorbell, where reading it would show only the last. The doorbell
 * and its ring take turns at being read-only, so two stores with no ring write between count as
 * one.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
	DOORBELL_TRACE_LIMIT = 64
};

struct doorbell_trace {
	size_t count;
	uint32_t values[DOORBELL_TRACE_LIMIT];
};

void doorbell_trace_start(uint32_t *doorbell, void *ring, size_t ring_size);
struct doorbell_trace doorbell_trace_stop(void);
