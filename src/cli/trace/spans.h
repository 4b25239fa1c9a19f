/* Joins a trace's records into a span for each request, from its post to the poll that ends it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "observe/trace.h"

/* There is one for each record. Records are numbered from 1, and 0 stands for none. */
struct span {
	bool is_span; /* its record starts a request that the queue accepted */
	bool gives_completion;
	uint32_t begun; /* the records of its steps */
	uint32_t done;
	uint32_t end;  /* a poll, or the emptying of its queue */
	uint32_t next; /* in the list that it is waiting in */
};

/* `records[0]` is unused. Returns `count` + 1 spans for the caller to free, or NULL. */
struct span *spans_match(const struct trace_record *records, size_t count);
