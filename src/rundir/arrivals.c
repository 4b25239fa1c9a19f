#include "rundir/arrivals.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "rundir/state.h"
#include "util/files.h"

int arrivals_attach(const struct fabric_config *fabric, struct arrivals **arrivals)
{
	int fd = state_open(fabric, O_RDWR | O_CREAT, ARRIVALS_FILE);
	int err;

	if (fd < 0)
		return fd;
	err = files_map(fd, sizeof(**arrivals), (void **)arrivals);
	close(fd);
	return err;
}

void arrivals_detach(struct arrivals *arrivals)
{
	if (arrivals)
		munmap(arrivals, sizeof(*arrivals));
}
