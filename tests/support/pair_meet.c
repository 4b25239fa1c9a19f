#include "support/pair_meet.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static int open_named_pipe(const char *directory, const char *name, bool writes)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	if (mkfifo(path, 0600) && errno != EEXIST)
		err(EXIT_FAILURE, "cannot make %s", path);
	int fd = open(path, (writes ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
	if (fd < 0)
		err(EXIT_FAILURE, "cannot open %s", path);
	return fd;
}

void pair_meet(struct pair *pair, const char *directory, bool leads)
{
	int downstream = open_named_pipe(directory, "downstream", leads);
	int upstream = open_named_pipe(directory, "upstream", !leads);

	pair_init(pair, leads, downstream, upstream);
}
