#include "cli/descendants.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/files.h"

enum {
	/* Fields of /proc/PID/stat, counted from the state, and of /proc/net/tcp. */
	FIELD_PARENT = 1,
	FIELD_GROUP = 2,
	FIELD_USER_TICKS = 11,
	FIELD_SYSTEM_TICKS = 12,
	FIELD_TCP_STATE = 3,
	FIELD_TCP_INODE = 9,

	LINE_SIZE = 1024,
	DEPTH_LIMIT = 64,
	KILL_ROUND_LIMIT = 500,
};

struct process {
	pid_t id;
	pid_t parent;
	pid_t group;
	uint64_t ticks;
};

struct walk {
	pid_t root;
	/* Returns nonzero to stop. */
	int (*visit)(const struct process *process, void *context);
	void *context;
};

static uint64_t field_of(const char *line, unsigned index, int base)
{
	line += strspn(line, " ");
	while (index--) {
		line += strcspn(line, " ");
		line += strspn(line, " ");
	}
	return strtoull(line, NULL, base);
}

static bool read_process(pid_t id, struct process *process)
{
	char line[LINE_SIZE] = "";
	char path[PATH_MAX];
	const char *rest;

	files_path(path, "/proc/%d/stat", id);
	files_read(AT_FDCWD, path, line, sizeof(line) - 1);
	rest = strrchr(line, ')'); /* the command's name may hold anything */
	if (!rest++)
		return false;
	*process = (struct process){ id, (pid_t)field_of(rest, FIELD_PARENT, 10),
				     (pid_t)field_of(rest, FIELD_GROUP, 10),
				     field_of(rest, FIELD_USER_TICKS, 10) +
					     field_of(rest, FIELD_SYSTEM_TICKS, 10) };
	return true;
}

static bool is_below(struct process process, pid_t root)
{
	for (unsigned depth = 0; depth < DEPTH_LIMIT; depth++) {
		if (process.id == root || process.group == root)
			return true;
		if (process.parent <= 1 || !read_process(process.parent, &process))
			break;
	}
	return false;
}

static int visit_if_below(int proc, const char *name, void *context)
{
	const struct walk *walk = context;
	pid_t id = (pid_t)strtol(name, NULL, 10);
	struct process process;

	(void)proc;
	return id > 0 && read_process(id, &process) && is_below(process, walk->root)
		       ? walk->visit(&process, walk->context)
		       : 0;
}

static bool is_listening_in(const char *table, uint64_t inode)
{
	FILE *file = fopen(table, "re");
	char line[LINE_SIZE];
	bool is_found = false;

	while (file && !is_found && fgets(line, sizeof(line), file))
		is_found = field_of(line, FIELD_TCP_INODE, 10) == inode &&
			   field_of(line, FIELD_TCP_STATE, 16) == TCP_LISTEN;
	if (file)
		fclose(file);
	return is_found;
}

static int is_listener(int descriptors, const char *name, void *context)
{
	static const char prefix[] = "socket:[";
	char target[LINE_SIZE] = "";
	uint64_t inode;

	(void)context;
	if (readlinkat(descriptors, name, target, sizeof(target) - 1) < 0 ||
	    strncmp(target, prefix, strlen(prefix)) != 0)
		return 0;
	inode = strtoull(target + strlen(prefix), NULL, 10);
	return is_listening_in("/proc/net/tcp", inode) || is_listening_in("/proc/net/tcp6", inode);
}

static int has_listener(const struct process *process, void *context)
{
	char path[PATH_MAX];

	files_path(path, "/proc/%d/fd", process->id);
	return files_visit(AT_FDCWD, path, is_listener, context) > 0;
}

bool descendants_listen(pid_t root)
{
	return files_visit(AT_FDCWD, "/proc", visit_if_below,
			   &(struct walk){ root, has_listener, NULL }) > 0;
}

static int add_ticks(const struct process *process, void *total)
{
	*(uint64_t *)total += process->ticks;
	return 0;
}

uint64_t descendants_cpu_ns(pid_t root)
{
	uint64_t ticks = 0;

	files_visit(AT_FDCWD, "/proc", visit_if_below, &(struct walk){ root, add_ticks, &ticks });
	return ticks * (NS_PER_S / sysconf(_SC_CLK_TCK));
}

static int kill_if_child(int proc, const char *name, void *context)
{
	pid_t id = (pid_t)strtol(name, NULL, 10);
	struct process process;

	(void)proc;
	(void)context;
	if (id > 0 && read_process(id, &process) && process.parent == getpid())
		kill(id, SIGKILL);
	return 0;
}

/*
 * Only children are signalled, since their ids cannot be reused until they are reaped. Each round's
 * orphans are the next round's children.
 */
void descendants_kill_all(void)
{
	const struct timespec pause = timespec_from_ns(2 * NS_PER_MS);

	for (unsigned round = 0; round < KILL_ROUND_LIMIT; round++) {
		pid_t reaped;

		while ((reaped = waitpid(-1, NULL, WNOHANG)) > 0)
			continue;
		if (reaped < 0)
			return;
		files_visit(AT_FDCWD, "/proc", kill_if_child, NULL);
		nanosleep(&pause, NULL);
	}
}
