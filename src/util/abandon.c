#include "util/abandon.h"

#include <stdlib.h>
#include <string.h>

struct kept_copy {
	struct kept_copy *next;
	unsigned char bytes[];
};

/* Only leak checkers read it. */
static struct kept_copy *volatile kept_copies;

void abandon(const void *variable, size_t size)
{
	struct kept_copy *kept_copy = malloc(sizeof(*kept_copy) + size);

	if (!kept_copy)
		return;
	kept_copy->next = kept_copies;
	memcpy(kept_copy->bytes, variable, size);
	kept_copies = kept_copy;
}
