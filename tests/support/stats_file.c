/* Finds a counter by its quoted name, which is all the JSON that a test needs. */
#include "support/stats_file.h"

#include <stdio.h>
#include <stdlib.h>

#include "support/suite.h"

uint64_t stats_counter(const char *path, const char *name)
{
	FILE *file = fopen(path, "re");
	const char *found = NULL;
	char text[8192] = "";
	char key[64];

	(void)snprintf(key, sizeof(key), "\"%s\":", name);
	if (file) {
		if (fread(text, 1, sizeof(text) - 1, file))
			found = strstr(text, key);
		(void)fclose(file);
	}
	if (found)
		return strtoull(found + strlen(key), NULL, 10);
	fail_msg("%s has no counter %s", path, name);
	return 0;
}
