#include "support/process_usage.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>

#include "support/suite.h"

static int count_entries(const char *path)
{
	DIR *directory = opendir(path);
	const struct dirent *entry;
	int count = 0;

	assert_non_null(directory);
	while (directory && (entry = readdir(directory)))
		count += entry->d_name[0] != '.';
	if (directory)
		closedir(directory);
	return count;
}

int count_descriptors(void)
{
	return count_entries("/proc/self/fd") - 1; /* the listing's own */
}

int count_threads(void)
{
	return count_entries("/proc/self/task");
}

int count_mappings(const char *text)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[PATH_MAX];
	int count = 0;

	assert_non_null(maps);
	while (fgets(line, sizeof(line), maps))
		count += strstr(line, text) != NULL;
	fclose(maps);
	return count;
}
