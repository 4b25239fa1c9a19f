#include "fuzz/scratch.h"

#include <err.h>
#include <fcntl.h>
#include <stdlib.h>

#include "util/files.h"

static char directory[PATH_MAX];

static void remove_directory(void)
{
	files_remove(AT_FDCWD, directory);
}

const char *fuzz_scratch_directory(void)
{
	const char *parent = getenv("TMPDIR");

	if (directory[0])
		return directory;
	files_path(directory, "%s/verbsim-fuzz.XXXXXX", parent ? parent : "/tmp");
	if (!mkdtemp(directory) || atexit(remove_directory))
		err(EXIT_FAILURE, "cannot make %s", directory);
	return directory;
}
