#include "cli/installation.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rundir/location.h"
#include "util/files.h"
#include "util/random.h"

/* Characters that ld.so treats as separators or as a variable. They cannot be quoted. */
#define LOADER_SYNTAX " \t\n:;$"

static uint64_t hash_text(const char *text)
{
	struct random mixer = { 0 };

	while (*text)
		mixer.state = random_next(&mixer) ^ (unsigned char)*text++;
	return random_next(&mixer);
}

/*
 * Replaces `directory` with the path of a symbolic link to it. The link is not in the fabric, whose
 * path may contain LOADER_SYNTAX too. It is never removed, so that all runs of this installation
 * can share it.
 */
static int reach_through_link(char directory[PATH_MAX], struct user_error *user_error)
{
	char base[PATH_MAX];
	char link[PATH_MAX];
	int err = location_of_user(base, user_error);

	if (err)
		return err;
	err = files_path(link, "%s/.lib-%016" PRIx64, base, hash_text(directory));
	if (!err && symlink(directory, link) && errno != EEXIST)
		err = -errno;
	if (err || strpbrk(link, LOADER_SYNTAX))
		return refuse_input(
			user_error,
			"LD_PRELOAD cannot name '%s', nor a link to it in '%s'; move verbsim "
			"to a path without spaces or colons",
			directory, base);
	return files_path(directory, "%s", link);
}

int installation_directory(char directory[PATH_MAX], struct user_error *user_error)
{
	char command[PATH_MAX];

	if (!realpath("/proc/self/exe", command))
		return refuse_input(user_error, "cannot find myself through /proc/self/exe: %s",
				    strerror(errno));
	if (files_path(directory, "%s/" VERBSIM_PRIVATE_DIR, dirname(dirname(command))))
		return refuse_input(user_error,
				    "the path that verbsim is installed at is too long");
	return strpbrk(directory, LOADER_SYNTAX) ? reach_through_link(directory, user_error) : 0;
}

int installation_file(const char *directory, const char *name, char path[PATH_MAX],
		      struct user_error *user_error)
{
	if (files_path(path, "%s/%s", directory, name) || access(path, R_OK))
		return refuse_input(user_error,
				    "cannot read '%s': %s; bin/verbsim needs " VERBSIM_PRIVATE_DIR
				    " beside it, so link to the command rather than copying it, or "
				    "install again",
				    path, strerror(errno));
	return 0;
}
