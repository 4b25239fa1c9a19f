/* Allocating objects whose number an adapter limits. */
#pragma once

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>

#include "util/log.h"

/*
 * Allocates a zeroed object and counts it in `*count`. Returns NULL if memory is short or there are
 * already `limit` objects. `what` names their kind in the log.
 */
static inline void *nic_allocate(size_t size, uint32_t *count, uint32_t limit, const char *what)
{
	void *object = *count < limit ? calloc(1, size) : NULL;

	if (object)
		++*count;
	else if (*count >= limit)
		log_refusal(ENOMEM, "no room for another %s: the limit is %u", what, limit);
	return object;
}

static inline void nic_release(void *object, uint32_t *count)
{
	--*count;
	free(object);
}
