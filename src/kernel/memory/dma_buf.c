#include "kernel/memory/dma_buf.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "kernel/descriptor.h"
#include "pin/pages.h"
#include "util/log.h"
#include "util/system_call.h"

static bool is_dma_buf(int fd, const struct stat *status)
{
	struct statfs system;

	if (system_call(SYS_fstatfs, fd, (long)&system) == 0 && system.f_type == DMA_BUF_MAGIC)
		return true;
	/* A memfd has seals and no name. Those of verbsim's own descriptors do not count. */
	return system_call(SYS_fcntl, fd, F_GET_SEALS) >= 0 && !status->st_nlink &&
	       !descriptor_ops(fd);
}

int dma_buf_map(int fd, uint64_t offset, uint64_t length, bool is_written,
		struct dma_buf_mapping *mapping)
{
	uint64_t lead = offset % page_size();
	struct stat status;
	long start;

	if (system_call(SYS_fstat, fd, (long)&status))
		return refuse(EBADF, "descriptor %d, given as a dma-buf, is not open", fd);
	if (!is_dma_buf(fd, &status))
		return refuse(EINVAL, "descriptor %d is neither a dma-buf nor a memfd", fd);
	if (!length || offset > (uint64_t)status.st_size ||
	    length > (uint64_t)status.st_size - offset)
		return refuse(EINVAL,
			      "a dma-buf of %jd bytes has no %" PRIu64 " bytes at offset %" PRIu64,
			      (intmax_t)status.st_size, length, offset);
	start = system_call(SYS_mmap, 0, (long)(lead + length),
			    PROT_READ | (is_written ? PROT_WRITE : 0), MAP_SHARED, fd,
			    (long)(offset - lead));
	if (system_call_failed(start))
		return refuse(
			start == -ENOMEM ? ENOMEM : EINVAL,
			"the dma-buf cannot be mapped (%s); use a udmabuf or a memfd in its place",
			strerror((int)-start));
	*mapping = (struct dma_buf_mapping){ pointer_from(start + lead), length };
	return 0;
}

void dma_buf_unmap(struct dma_buf_mapping *mapping)
{
	uintptr_t start = (uintptr_t)mapping->bytes;

	if (start)
		system_call(SYS_munmap, (long)page_floor(start),
			    (long)(start % page_size() + mapping->length));
	mapping->bytes = NULL;
}
