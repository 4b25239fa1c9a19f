#include "usage.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "pair/must.h"
#include "util/files.h"

/* The slack does not depend on the time or the work, so a long run finds a slow leak. */
static const struct {
	const char *name;
	long slack[WARMTH_COUNT];
} holdings[HOLDING_COUNT] = {
	/*
	 * Long-lived links gradually touch more of their rings, and fill their tables of fault
	 * decisions.
	 */
	[HOLDING_RSS_KIB] = { "KiB resident", { 49152, 12288 } },
	[HOLDING_HEAP_KIB] = { "KiB of heap", { 24576, 512 } },
	/* Links between the survivors, and from each to itself, are made on first use. */
	[HOLDING_DESCRIPTORS] = { "descriptors", { 12, 4 } },
	[HOLDING_MAPPINGS] = { "mappings", { 16, 4 } },
	[HOLDING_THREADS] = { "threads", { 0, 0 } },
	/* A killed process's socket stays until its slot is used again. */
	[HOLDING_FILES] = { "fabric files", { 32, 16 } },
};

static int count_entry(int directory, const char *name, void *count)
{
	(void)directory;
	(void)name;
	++*(long *)count;
	return 0;
}

static int count_tree(int directory, const char *name, void *count)
{
	files_visit(directory, name, count_tree, count);
	return count_entry(directory, name, count);
}

static void count_in_proc(pid_t pid, const char *name, long *count)
{
	char path[PATH_MAX];

	files_path(path, "/proc/%d/%s", pid, name);
	must_succeed(-files_visit(AT_FDCWD, path, count_entry, count), path);
}

static void count_mappings(pid_t pid, struct usage *usage)
{
	char line[PATH_MAX];
	FILE *maps;

	files_path(line, "/proc/%d/smaps", pid);
	maps = must_exist(fopen(line, "re"), line);
	while (fgets(line, sizeof(line), maps)) {
		if (strncmp(line, "Rss:", strlen("Rss:")) != 0)
			continue;
		usage->held[HOLDING_MAPPINGS]++;
		usage->held[HOLDING_RSS_KIB] += strtol(line + strlen("Rss:"), NULL, 10);
	}
	fclose(maps);
}

struct usage usage_take(void)
{
	struct usage usage = { 0 };

	for (unsigned i = 0; i < SURVIVOR_COUNT; i++) {
		const struct board_survivor *survivor = &board->survivors[i];

		count_mappings(survivor->pid, &usage);
		count_in_proc(survivor->pid, "fd", &usage.held[HOLDING_DESCRIPTORS]);
		count_in_proc(survivor->pid, "task", &usage.held[HOLDING_THREADS]);
		usage.held[HOLDING_HEAP_KIB] += (long)(survivor->heap_bytes / 1024);
	}
	count_tree(AT_FDCWD, "fabric", &usage.held[HOLDING_FILES]);
	/* Each process's counters are kept until its run ends. */
	usage.held[HOLDING_FILES] -= board->survivors_offspring;
	return usage;
}

void usage_print(const struct usage *usage)
{
	for (size_t i = 0; i < HOLDING_COUNT; i++)
		printf("%ld %s%s", usage->held[i], holdings[i].name,
		       i + 1 < HOLDING_COUNT ? ", " : "\n");
}

void usage_compare(enum warmth warmth, const struct usage *first, const struct usage *latest)
{
	for (size_t i = 0; i < HOLDING_COUNT; i++)
		if (latest->held[i] > first->held[i] + holdings[i].slack[warmth])
			errx(EXIT_FAILURE, "a leak: %ld %s have become %ld", first->held[i],
			     holdings[i].name, latest->held[i]);
}
