#include "util/abandon.h"

#include <stdlib.h>
#include <string.h>

struct relic {
	struct relic *next;
	unsigned char bytes[];
};

/* Only leak checkers read it. */
static struct relic *volatile relics;

void abandon(const void *variable, size_t size)
{
	struct relic *relic = malloc(sizeof(*relic) + size);

	if (!relic)
		return;
	relic->next = relics;
	memcpy(relic->bytes, variable, size);
	relics = relic;
}
