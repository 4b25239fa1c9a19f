#include "util/maps.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

FILE *maps_open(void)
{
	return fopen("/proc/thread-self/maps", "rce");
}

/* A line is "START-END rwxp OFFSET MAJOR:MINOR INODE", and then a path of any length. */
bool maps_next(FILE *maps, struct maps_entry *entry)
{
	char line[128];
	char *next = line;
	unsigned major_number;

	if (!fgets(line, sizeof(line), maps))
		return false;
	entry->start = strtoull(next, &next, 16);
	entry->end = strtoull(next + 1, &next, 16);
	entry->protection = (next[1] == 'r' ? PROT_READ : 0) | (next[2] == 'w' ? PROT_WRITE : 0);
	entry->is_shared = next[4] == 's';
	entry->offset = strtoull(next + 5, &next, 16);
	major_number = strtoul(next, &next, 16);
	entry->device = makedev(major_number, strtoul(next + 1, &next, 16));
	entry->inode = strtoull(next, NULL, 10);
	while (!strchr(line, '\n') && fgets(line, sizeof(line), maps))
		continue;
	return true;
}
