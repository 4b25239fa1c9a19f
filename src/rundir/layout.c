#include "rundir/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "rundir/location.h"
#include "util/files.h"

#define LAYOUT_FILE "verbsim-layout"

enum {
	VERSION_SIZE = 16
};

static int compare(const char *directory, bool declares_ours, struct user_error *user_error)
{
	int parent = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	char ours[VERSION_SIZE];
	char theirs[VERSION_SIZE] = "";
	int error = 0;

	if (parent < 0)
		return location_refuse(user_error, directory, errno);
	snprintf(ours, sizeof(ours), "%d.%d", FABRIC_FILES_VERSION, LINK_PROTOCOL_VERSION);
	if ((declares_ours && symlinkat(ours, parent, LAYOUT_FILE) && errno != EEXIST) ||
	    readlinkat(parent, LAYOUT_FILE, theirs, sizeof(theirs) - 1) < 0)
		error = errno;
	close(parent);
	if (error)
		return location_refuse(user_error, directory, error);
	if (strcmp(ours, theirs) == 0)
		return 0;
	theirs[strspn(theirs, "0123456789.")] = '\0';
	refuse_input(
		user_error,
		"an incompatible verbsim is using the fabric '%s' (its layout is version %s, ours "
		"is %s); wait for it to end, or choose another --fabric",
		directory, theirs, ours);
	return -EPROTO;
}

int layout_agree(const char *directory, struct user_error *user_error)
{
	return compare(directory, true, user_error);
}

int layout_check(const char *directory, struct user_error *user_error)
{
	bool is_in_use;
	int lock;

	if (compare(directory, false, user_error) != -EPROTO)
		return 0;
	lock = files_open(O_RDWR | O_NOFOLLOW, "%s/lock", directory);
	if (lock < 0)
		return 0;
	is_in_use = flock(lock, LOCK_EX | LOCK_NB) != 0;
	close(lock);
	return is_in_use ? -EPROTO : 0;
}

void layout_forget(int directory)
{
	files_remove(directory, LAYOUT_FILE);
}
