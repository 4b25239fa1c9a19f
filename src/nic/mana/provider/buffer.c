#include "nic/mana/provider/buffer.h"

#include <errno.h>
#include <sys/mman.h>

#include "nic/mana/abi.h"
#include "util/bits.h"
#include "util/log.h"

#define LARGEST_QUEUE (UINT32_C(1) << 31)

int mana_buffer_size(const char *name, uint32_t count, uint64_t entry_size, uint32_t *size)
{
	uint64_t limit = LARGEST_QUEUE / entry_size;

	if (count > limit)
		return refuse(EINVAL,
			      "%s is %u, but a queue holds at most %lu entries of %lu bytes", name,
			      count, limit, entry_size);
	*size = round_up_pow2(MAX_OF(count * entry_size, MANA_PAGE_SIZE));
	return 0;
}

int mana_buffer_alloc(struct device_memory *buffer, uint32_t size)
{
	void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (start == MAP_FAILED)
		return -ENOMEM;
	*buffer = (struct device_memory){ start, size };
	return 0;
}
