#include "nic/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "util/bits.h"

int mapping_create(struct mapping_space *space, size_t size, struct mapping *mapping)
{
	size_t rounded = align_up(size, (uint64_t)sysconf(_SC_PAGESIZE));
	void *memory;

	/* Keys are never reused, so a stale mapping cannot reach a later object. */
	if (ftruncate(space->fd, (off_t)(space->next_key + rounded)))
		return -ENOMEM;
	memory = mmap(NULL, rounded, PROT_READ | PROT_WRITE, MAP_SHARED, space->fd,
		      (off_t)space->next_key);
	if (memory == MAP_FAILED)
		return -ENOMEM;
	*mapping = (struct mapping){ .memory = memory, .size = rounded, .key = space->next_key };
	space->next_key += rounded;
	return 0;
}

void mapping_destroy(struct mapping_space *space, struct mapping *mapping)
{
	if (!mapping->memory)
		return;
	munmap(mapping->memory, mapping->size);
	/* Failing to give the pages back early costs only memory, until the context closes. */
	(void)fallocate(space->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)mapping->key,
			(off_t)mapping->size);
	mapping->memory = NULL;
}
