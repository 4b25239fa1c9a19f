#include "rundir/numbering.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "rundir/state.h"
#include "util/bits.h"
#include "util/entropy.h"
#include "util/files.h"

int numbering_attach(const struct fabric_config *fabric, const struct fabric_address *adapter,
		     struct numbering **numbering)
{
	char name[FABRIC_ADDRESS_NAME_SIZE];
	uint32_t unset = 0;
	int err;
	int fd;

	fabric_address_name(adapter, name);
	fd = state_open(fabric, O_RDWR | O_CREAT, "ports/%s.numbering", name);
	if (fd < 0)
		return fd;
	err = files_map(fd, sizeof(**numbering), (void **)numbering);
	close(fd);
	if (!err && fabric->link == FABRIC_LINK_UDP && is_all_zero(*numbering, sizeof(**numbering)))
		atomic_compare_exchange_strong(&(*numbering)->origin, &unset,
					       (uint32_t)entropy_draw());
	return err;
}

void numbering_detach(struct numbering *numbering)
{
	munmap(numbering, sizeof(*numbering));
}
