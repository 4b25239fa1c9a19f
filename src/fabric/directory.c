#include "fabric/directory.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fabric/address.h"
#include "fabric/counters.h"
#include "fabric/layout.h"
#include "fabric/location.h"
#include "util/bits.h"
#include "util/clock.h"
#include "util/entropy.h"
#include "util/files.h"

#define RUN_PREFIX "run-"
#define LONGEST_PAUSE_NS (20 * NS_PER_MS)

enum {
	RUN_DIGITS = 16,
	ENTRY_ATTEMPTS = 10,
	/* Of a path, what the files inside a fabric may need. */
	INNER_PATH_MAX = 512,
};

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

/* A program's orphans hold no lock until they open an adapter, but they will need their sysfs. */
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

	files_visit(root, "runs", sweep_run, &has_survivors);
	files_visit(root, "ports", sweep_adapter_file, NULL);
	if (!has_survivors)
		files_visit(root, "counters", sweep_adapter_file, NULL);
}

/* Sweeps if nobody holds the lock, and then forgets the layout, which binds only live runs. */
static void sweep_if_alone(const struct fabric_config *fabric)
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

/* The byte of the lock file that stands for a run. */
static off_t byte_of_run(const char *name)
{
	return is_run_name(name) ? (off_t)(strtoull(name + strlen(RUN_PREFIX), NULL, 16) / 4) : 0;
}

struct burial {
	struct fabric_config fabric; /* with the name of the run being buried */
	const char *own_name;        /* a lock does not show through its own descriptor */
	int lock;
};

static int bury_if_dead(int runs, const char *name, void *context)
{
	struct burial *burial = context;
	int err;

	if (!is_run_name(name) || strcmp(name, burial->own_name) == 0 ||
	    files_is_locked(burial->lock, byte_of_run(name), 1) || has_orphans(name))
		return 0;
	snprintf(burial->fabric.run_name, sizeof(burial->fabric.run_name), "%s", name);
	err = counters_fold_run(&burial->fabric);
	if (!err)
		files_remove(runs, name);
	return err;
}

/* Beside a server that never ends no run is ever alone, and killed ones would pile up. */
static void bury_dead_runs(const struct fabric_config *fabric, int hold)
{
	struct burial burial = { *fabric, fabric->run_name, hold };
	char runs[PATH_MAX];

	if (!files_path(runs, "%s/runs", fabric->directory))
		files_visit(AT_FDCWD, runs, bury_if_dead, &burial);
}

int fabric_directory_hold(const struct fabric_config *fabric)
{
	int lock = files_open(O_RDWR | O_CREAT | O_NOFOLLOW, "%s/lock", fabric->directory);
	struct flock byte = { .l_type = F_RDLCK,
			      .l_start = byte_of_run(fabric->run_name),
			      .l_len = 1 };
	int err;

	if (lock < 0)
		return lock;
	do
		err = flock(lock, LOCK_SH) ? -errno : 0;
	while (err == -EINTR);
	if (!err && fcntl(lock, F_OFD_SETLK, &byte))
		err = -errno;
	if (err) {
		close(lock);
		return err;
	}
	return lock;
}

int fabric_directory_enter(const struct fabric_config *fabric, struct complaint *complaint)
{
	/* Whoever can write to a directory above it may have put another in its place. */
	int err = location_check_private(fabric->directory, complaint);
	int hold;

	if (err)
		return err;
	hold = fabric_directory_hold(fabric);
	if (hold < 0)
		return location_complain(complaint, fabric->directory, -hold);
	err = layout_agree(fabric->directory, complaint);
	if (err)
		close(hold);
	return err ? err : hold;
}

/* An onlooker, or another newcomer, may hold the lock for a moment and so prevent the sweep. */
static int sweep_and_enter(const struct fabric_config *fabric, struct complaint *complaint)
{
	for (unsigned attempts = 1;; attempts++) {
		const struct timespec pause = timespec_from_ns(entropy_draw() % LONGEST_PAUSE_NS);
		int hold;

		sweep_if_alone(fabric);
		hold = fabric_directory_enter(fabric, complaint);
		if (hold != -EPROTO || attempts == ENTRY_ATTEMPTS)
			return hold;
		nanosleep(&pause, NULL);
	}
}

static int make_parts(const struct fabric_config *fabric, struct complaint *complaint)
{
	static const char *const parts[] = { "ports", "counters", "runs" };
	char path[PATH_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		int err;

		files_path(path, "%s/%s", fabric->directory, parts[i]);
		err = location_make_private(path, complaint);
		if (err)
			return err;
	}
	files_path(path, "%s/runs/%s", fabric->directory, fabric->run_name);
	return mkdir(path, 0700) ? location_complain(complaint, path, errno) : 0;
}

int fabric_directory_join(struct fabric_config *fabric, const char *name,
			  struct complaint *complaint)
{
	int err = location_of_fabric(name, fabric->directory, complaint);
	int hold;

	if (err)
		return err;
	if (strlen(fabric->directory) > PATH_MAX - INNER_PATH_MAX)
		return complain(complaint, "the fabric's path is %zu bytes long; the limit is %d",
				strlen(fabric->directory), PATH_MAX - INNER_PATH_MAX);
	snprintf(fabric->run_name, sizeof(fabric->run_name), RUN_PREFIX "%0*" PRIx64, RUN_DIGITS,
		 entropy_draw());
	hold = sweep_and_enter(fabric, complaint);
	if (hold < 0)
		return hold;
	err = make_parts(fabric, complaint);
	if (err) {
		close(hold);
		return err;
	}
	bury_dead_runs(fabric, hold);
	return hold;
}

void fabric_directory_leave(const struct fabric_config *fabric, int hold)
{
	char path[PATH_MAX];

	if (files_path(path, "%s/runs/%s", fabric->directory, fabric->run_name) == 0)
		files_remove(AT_FDCWD, path);
	close(hold);
	sweep_if_alone(fabric);
}
