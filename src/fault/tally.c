#include "fault/tally.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "rundir/state.h"
#include "util/files.h"

#define FILE_SIZE (FAULT_TALLY_LIMIT * sizeof(struct fault_tally))

struct fault_tally *fault_tallies_map(const struct fabric_config *fabric)
{
	int fd = state_open(fabric, O_RDWR | O_CREAT, "runs/%s/faults.tally", fabric->run_name);
	void *tallies;
	int err;

	if (fd < 0)
		return NULL;
	err = files_map(fd, FILE_SIZE, &tallies);
	close(fd);
	return err ? NULL : tallies;
}

void fault_tallies_unmap(struct fault_tally *tallies)
{
	if (tallies)
		munmap(tallies, FILE_SIZE);
}
