/*
 * The range of addresses from which a QP has sent read responses. A peer may fetch a response's
 * payload late, so the range is revoked when the QP stops, after which the program may change that
 * memory. A zeroed struct is empty.
 */
#pragma once

#include "util/bits.h"

struct read_span {
	uintptr_t start;
	uintptr_t end;
};

static inline void read_span_add(struct read_span *span, const void *bytes, size_t length)
{
	if (!length)
		return;
	span->start = span->end ? MIN_OF(span->start, (uintptr_t)bytes) : (uintptr_t)bytes;
	span->end = MAX_OF(span->end, (uintptr_t)bytes + length);
}
