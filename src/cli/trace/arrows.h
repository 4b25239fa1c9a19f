/* Pairs each packet that a trace shows being sent with its arrival. */
#pragma once

#include <stddef.h>

#include "observe/trace.h"

/*
 * `order` lists the numbers of `count` records by time; `records[0]` is unused. Returns an array
 * for the caller to free, or NULL. For each arrival, it has the number of the sending's record, or
 * 0.
 */
uint32_t *arrows_match(const struct trace_record *records, const uint32_t *order, size_t count);
