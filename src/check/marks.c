#include "check/marks.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/caller_state.h"
#include "util/files.h"
#include "util/log.h"

static char *directory;

void marks_place(const char *run_directory)
{
	directory = strdup(run_directory);
}

static int path_of(const char *name, char path[PATH_MAX])
{
	return directory ? files_path(path, "%s/check.%s", directory, name) : -ENOMEM;
}

/* A directory, since making one needs no descriptor, and the program may have none left. */
void mark_make(const char *name)
{
	struct caller_state caller = caller_state_save();
	char path[PATH_MAX];
	int err = path_of(name, path);

	if (!err && mkdir(path, S_IRWXU) && errno != EEXIST)
		err = -errno;
	if (err)
		log_warn("cannot tell the run of a finding, so its status may miss it: %s",
			 strerror(-err));
	caller_state_restore(caller);
}

bool mark_exists(const char *name)
{
	struct caller_state caller = caller_state_save();
	char path[PATH_MAX];
	bool exists = !path_of(name, path) && access(path, F_OK) == 0;

	caller_state_restore(caller);
	return exists;
}
