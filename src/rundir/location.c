#include "rundir/location.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/bits.h"
#include "util/files.h"
#include "util/log.h"

#define CHOOSE_ANOTHER "name another directory with --fabric DIR"

static int report_errno(struct user_error *user_error, const char *path, int error)
{
	refuse_input(user_error, "cannot make the fabric directory '%.300s': %s; " CHOOSE_ANOTHER,
		     path, strerror(error));
	return -error;
}

int location_refuse(struct user_error *user_error, const char *path, int error)
{
	const char *advice = log_advice(error);

	refuse_input(user_error, "cannot use '%s': %s%s", path, strerror(error),
		     advice[0] ? advice : "; " CHOOSE_ANOTHER);
	return -error;
}

int location_make_private(const char *path, struct user_error *user_error)
{
	if (mkdir(path, 0700) && errno != EEXIST)
		return report_errno(user_error, path, errno);
	return location_check_private(path, user_error);
}

int location_check_private(const char *path, struct user_error *user_error)
{
	struct stat status;

	if (lstat(path, &status))
		return location_refuse(user_error, path, errno);
	if (!S_ISDIR(status.st_mode))
		return refuse_input(user_error,
				    "'%s' is a %s, not a directory; remove it or " CHOOSE_ANOTHER,
				    path, S_ISLNK(status.st_mode) ? "symbolic link" : "file");
	if (status.st_uid != geteuid())
		return refuse_input(user_error,
				    "'%s' belongs to user %u, but a fabric must be your own (user "
				    "%u); " CHOOSE_ANOTHER,
				    path, status.st_uid, geteuid());
	if (status.st_mode & (S_IWGRP | S_IWOTH))
		return refuse_input(user_error,
				    "other users can write to '%s' (mode %o), but a fabric must be "
				    "private; run `chmod go-w` on it or " CHOOSE_ANOTHER,
				    path, status.st_mode & ALLPERMS);
	return 0;
}

static int name_user_place(char path[PATH_MAX], struct user_error *user_error)
{
	/* /tmp comes first because ssh, cron and a desktop all agree on it. */
	const char *const bases[] = { "/tmp", getenv("XDG_RUNTIME_DIR"), "/dev/shm" };

	for (size_t i = 0; i < ARRAY_SIZE(bases); i++)
		if (bases[i] && bases[i][0] == '/' && access(bases[i], W_OK | X_OK) == 0 &&
		    files_path(path, "%s/verbsim-%u", bases[i], geteuid()) == 0)
			return 0;
	return refuse_input(
		user_error,
		"none of /tmp, $XDG_RUNTIME_DIR and /dev/shm can be written; " CHOOSE_ANOTHER);
}

int location_of_user(char path[PATH_MAX], struct user_error *user_error)
{
	int err = name_user_place(path, user_error);

	return err ? err : location_make_private(path, user_error);
}

/* Creates each directory of a path from the user. Follows only the user's own links, and root's. */
static int make_steps(char *path, struct user_error *user_error)
{
	for (char *end = path; *end;) {
		struct stat status;
		char separator;

		end = strchrnul(end + 1, '/');
		separator = *end;
		*end = '\0';
		if (lstat(path, &status) == 0) {
			if (S_ISLNK(status.st_mode) && status.st_uid != geteuid() &&
			    status.st_uid != 0)
				return refuse_input(user_error,
						    "'%s' is a symbolic link that belongs to user "
						    "%u; " CHOOSE_ANOTHER,
						    path, status.st_uid);
		} else if (mkdir(path, 0700) && errno != EEXIST) {
			return report_errno(user_error, path, errno);
		}
		*end = separator;
	}
	return 0;
}

static int locate_directory(const char *name, char path[PATH_MAX], struct user_error *user_error)
{
	int err;

	if (files_path(path, "%s", name))
		return report_errno(user_error, name, ENAMETOOLONG);
	err = make_steps(path, user_error);
	if (err)
		return err;
	return realpath(name, path) ? 0 : report_errno(user_error, name, errno);
}

/*
 * Jobs in separate network namespaces count as separate machines, though they may share /tmp. So
 * the default fabric's name includes the namespace's inode number, except in the initial namespace.
 */
static int name_fabric(char path[PATH_MAX], const char *base, const char *name)
{
	/*
	 * The initial namespace's inode: the first value since Linux 6.18, the second on most
	 * earlier systems. No other network namespace has either.
	 */
	static const ino_t first_namespace[] = { 0xeffffff9, 0xf0000000 };
	struct stat network;

	if (strcmp(name, DEFAULT_FABRIC) != 0 || stat("/proc/self/ns/net", &network) ||
	    network.st_ino == first_namespace[0] || network.st_ino == first_namespace[1])
		return files_path(path, "%s/%s", base, name);
	return files_path(path, "%s/%s-net%ju", base, name, (uintmax_t)network.st_ino);
}

static int locate_name(const char *name, char path[PATH_MAX], struct user_error *user_error)
{
	char base[PATH_MAX];
	int err;

	if (name[0] == '\0' || name[0] == '.')
		return refuse_input(
			user_error,
			"the fabric name '%s' is empty or starts with a dot; use a name such "
			"as 'default', or a directory such as './%s'",
			name, name[0] ? name : "fabric");
	err = location_of_user(base, user_error);
	if (err)
		return err;
	if (name_fabric(path, base, name))
		return report_errno(user_error, name, ENAMETOOLONG);
	return 0;
}

int location_of_fabric(const char *name, char path[PATH_MAX], struct user_error *user_error)
{
	int err = strchr(name, '/') ? locate_directory(name, path, user_error)
				    : locate_name(name, path, user_error);

	return err ? err : location_make_private(path, user_error);
}

int location_find_fabric(const char *name, char path[PATH_MAX], struct user_error *user_error)
{
	char base[PATH_MAX];
	int err;

	if (strchr(name, '/'))
		err = files_path(path, "%s", name);
	else
		err = name_user_place(base, user_error) ? -ENOENT : name_fabric(path, base, name);
	if (!err && access(path, F_OK))
		err = -errno;
	if (!err)
		return location_of_fabric(name, path, user_error);
	refuse_input(user_error, "cannot read the fabric '%.300s': %s", name, strerror(-err));
	return err;
}
