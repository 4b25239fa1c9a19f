#include "rundir/sweep.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "rundir/address.h"
#include "rundir/arrivals.h"
#include "rundir/layout.h"
#include "util/files.h"

static size_t count_hex_digits(const char *text)
{
	return strspn(text, "0123456789abcdef");
}

static bool is_run_name(const char *name)
{
	size_t prefix = strlen(RUN_PREFIX);

	return strncmp(name, RUN_PREFIX, prefix) == 0 &&
	       count_hex_digits(name + prefix) == RUN_DIGITS && !name[prefix + RUN_DIGITS];
}

/* A visitor of /proc, which stops at a process whose environment mentions `text`. */
static int find_in_environment(int proc, const char *pid, void *text)
{
	char path[PATH_MAX];
	char *variable = NULL;
	size_t size = 0;
	bool found = false;
	FILE *environment;

	(void)proc;
	if (!isdigit((unsigned char)pid[0]) || files_path(path, "/proc/%s/environ", pid))
		return 0;
	environment = fopen(path, "re");
	if (!environment)
		return 0;
	while (!found && getdelim(&variable, &size, '\0', environment) > 0)
		found = strstr(variable, text);
	free(variable);
	fclose(environment);
	return found;
}

/*
 * Whether any process of the run is left. Such a process holds no lock until it opens an adapter,
 * but will then need the run's sysfs tree.
 */
static bool has_orphans(const char *run_name)
{
	return files_visit(AT_FDCWD, "/proc", find_in_environment, (void *)run_name) > 0;
}

static int sweep_run(int runs, const char *name, void *has_survivors)
{
	if (!is_run_name(name))
		return 0;
	if (has_orphans(name))
		*(bool *)has_survivors = true;
	else
		files_remove(runs, name);
	return 0;
}

static int sweep_adapter_file(int directory, const char *name, void *context)
{
	(void)context;
	if (count_hex_digits(name) == FABRIC_ADDRESS_NAME_SIZE - 1)
		unlinkat(directory, name, 0);
	return 0;
}

static void sweep(int root)
{
	bool has_survivors = false;

	files_visit(root, FABRIC_STATE "/runs", sweep_run, &has_survivors);
	files_visit(root, FABRIC_STATE "/ports", sweep_adapter_file, NULL);
	unlinkat(root, FABRIC_STATE "/" ARRIVALS_FILE, 0);
	if (!has_survivors)
		files_visit(root, FABRIC_STATE "/counters", sweep_adapter_file, NULL);
}

void sweep_if_alone(const struct fabric_config *fabric)
{
	int root = open(fabric->directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	int lock;

	if (root < 0)
		return;
	lock = openat(root, "lock", O_RDWR | O_NOFOLLOW | O_CLOEXEC);
	if (lock >= 0) {
		if (flock(lock, LOCK_EX | LOCK_NB) == 0) {
			sweep(root);
			layout_forget(root);
		}
		close(lock);
	}
	close(root);
}

off_t byte_of_run(const char *name)
{
	return is_run_name(name) ? (off_t)(strtoull(name + strlen(RUN_PREFIX), NULL, 16) / 4) : 0;
}

struct removal {
	struct fabric_config fabric; /* with the name of the run being removed */
	const char *own_name;        /* skipped by name: its lock is invisible through `lock` */
	int lock;
	int (*keep_totals)(const struct fabric_config *dead);
};

static int remove_if_dead(int runs, const char *name, void *context)
{
	struct removal *removal = context;
	int err;

	if (!is_run_name(name) || strcmp(name, removal->own_name) == 0 ||
	    files_is_locked(removal->lock, byte_of_run(name), 1) || has_orphans(name))
		return 0;
	snprintf(removal->fabric.run_name, sizeof(removal->fabric.run_name), "%s", name);
	err = removal->keep_totals(&removal->fabric);
	if (!err)
		files_remove(runs, name);
	return err;
}

void remove_dead_runs(const struct fabric_config *fabric, int hold,
		      int (*keep_totals)(const struct fabric_config *dead))
{
	struct removal removal = { *fabric, fabric->run_name, hold, keep_totals };
	char runs[PATH_MAX];

	if (!files_path(runs, "%s/" FABRIC_STATE "/runs", fabric->directory))
		files_visit(AT_FDCWD, runs, remove_if_dead, &removal);
}
