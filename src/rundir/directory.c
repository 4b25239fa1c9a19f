#include "rundir/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rundir/layout.h"
#include "rundir/location.h"
#include "rundir/state.h"
#include "rundir/sweep.h"
#include "util/bits.h"
#include "util/clock.h"
#include "util/entropy.h"
#include "util/files.h"

#define LONGEST_PAUSE_NS (20 * NS_PER_MS)

enum {
	ENTRY_ATTEMPTS = 10,
	/* How much of PATH_MAX is reserved for the names of files inside a fabric. */
	INNER_PATH_MAX = 512,
};

int fabric_directory_hold(const struct fabric_config *fabric)
{
	int lock = files_open_in(fabric->directory, "lock", O_RDWR | O_CREAT | O_NOFOLLOW);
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

int fabric_directory_enter(const struct fabric_config *fabric, struct user_error *user_error)
{
	/* Whoever can write to a directory above it may have put another in its place. */
	int err = location_check_private(fabric->directory, user_error);
	int hold;

	if (err)
		return err;
	hold = fabric_directory_hold(fabric);
	if (hold < 0)
		return location_refuse(user_error, fabric->directory, -hold);
	err = layout_agree(fabric->directory, user_error);
	if (err)
		close(hold);
	return err ? err : hold;
}

/*
 * Retries on a version mismatch. `verbsim stats`, or another run that is starting, may hold the
 * lock for a moment, and so prevent the sweep that removes a stale version.
 */
static int sweep_and_enter(const struct fabric_config *fabric, struct user_error *user_error)
{
	for (unsigned attempts = 1;; attempts++) {
		const struct timespec pause = timespec_from_ns(entropy_draw() % LONGEST_PAUSE_NS);
		int hold;

		sweep_if_alone(fabric);
		hold = fabric_directory_enter(fabric, user_error);
		if (hold != -EPROTO || attempts == ENTRY_ATTEMPTS)
			return hold;
		nanosleep(&pause, NULL);
	}
}

static int make_parts(const struct fabric_config *fabric, struct user_error *user_error)
{
	static const char *const parts[] = { "ports", "counters", "runs" };
	char path[PATH_MAX];
	int err;

	files_path(path, "%s/" FABRIC_PRIVATE, fabric->directory);
	err = location_make_private(path, user_error);
	if (err)
		return err;
	if (chmod(path, S_IRWXU))
		return location_refuse(user_error, path, errno);
	/* On root's fabric the state is open to all, since its processes may switch to any user. */
	files_path(path, "%s/" FABRIC_STATE, fabric->directory);
	if ((mkdir(path, S_IRWXU) && errno != EEXIST) ||
	    (geteuid() == 0 && chmod(path, ACCESSPERMS)))
		return location_refuse(user_error, path, errno);
	for (size_t i = 0; i < ARRAY_SIZE(parts) && (!err || err == -EEXIST); i++)
		err = state_make(fabric, S_IFDIR, "%s", parts[i]);
	if (!err || err == -EEXIST)
		err = state_make(fabric, S_IFDIR, "runs/%s", fabric->run_name);
	return err ? location_refuse(user_error, path, -err) : 0;
}

int fabric_directory_join(struct fabric_config *fabric, const char *name,
			  struct user_error *user_error)
{
	int err = location_of_fabric(name, fabric->directory, user_error);
	int hold;

	if (err)
		return err;
	if (strlen(fabric->directory) > PATH_MAX - INNER_PATH_MAX)
		return refuse_input(user_error,
				    "the fabric's path is %zu bytes long; the limit is %d",
				    strlen(fabric->directory), PATH_MAX - INNER_PATH_MAX);
	snprintf(fabric->run_name, sizeof(fabric->run_name), RUN_PREFIX "%0*" PRIx64, RUN_DIGITS,
		 entropy_draw());
	hold = sweep_and_enter(fabric, user_error);
	if (hold < 0)
		return hold;
	err = make_parts(fabric, user_error);
	if (err) {
		close(hold);
		return err;
	}
	return hold;
}

void fabric_directory_leave(const struct fabric_config *fabric, int hold)
{
	char path[PATH_MAX];

	if (files_path(path, "%s/" FABRIC_STATE "/runs/%s", fabric->directory, fabric->run_name) ==
	    0)
		files_remove(AT_FDCWD, path);
	close(hold);
	sweep_if_alone(fabric);
}
