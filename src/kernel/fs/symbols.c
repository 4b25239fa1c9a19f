#include "kernel/fs/symbols.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "config/run_config.h"
#include "kernel/fs/vfs.h"
#include "nic/core/driver.h"
#include "util/caller_state.h"
#include "util/system_call.h"

enum {
	CHUNK_SIZE = 1 << 16
};

static bool has_dma_bufs(const struct run_config *run)
{
	for (unsigned i = 0; run && i < run->device_count; i++)
		if (run->devices[i].model->driver->has_dma_bufs)
			return true;
	return false;
}

/* The copy takes megabytes, and passing RLIMIT_FSIZE would end the program. */
static bool may_write_large_files(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY;
}

static bool append(long fd, const void *bytes, long size)
{
	return system_call(SYS_write, fd, (long)bytes, size) == size;
}

/* A machine that hides its symbols has none to copy. */
static bool copy_machines_symbols(long to)
{
	long from = system_call(SYS_openat, AT_FDCWD, (long)SYMBOLS_PATH, O_RDONLY | O_CLOEXEC);
	char *chunk;
	long size = -1;

	if (from < 0)
		return true;
	chunk = malloc(CHUNK_SIZE);
	while (chunk && (size = system_call(SYS_read, from, (long)chunk, CHUNK_SIZE)) > 0 &&
	       append(to, chunk, size))
		continue;
	free(chunk);
	system_call(SYS_close, from);
	return size == 0;
}

static int open_copy(int flags)
{
	static const char line[] = "0000000000000000 t ib_umem_dmabuf_get\t[ib_uverbs]\n";
	long fd = system_call(SYS_memfd_create, (long)"kallsyms",
			      flags & O_CLOEXEC ? MFD_CLOEXEC : 0);

	if (fd < 0)
		return VFS_ORDINARY;
	if (copy_machines_symbols(fd) && append(fd, line, sizeof(line) - 1) &&
	    system_call(SYS_lseek, fd, 0, SEEK_SET) == 0)
		return (int)fd;
	system_call(SYS_close, fd);
	return VFS_ORDINARY;
}

int symbols_open(int flags)
{
	struct caller_state caller = caller_state_save();
	bool is_ours = (flags & O_ACCMODE) == O_RDONLY && has_dma_bufs(run_config_get()) &&
		       may_write_large_files();
	int fd = is_ours ? open_copy(flags) : VFS_ORDINARY;

	caller_state_restore(caller);
	return fd;
}
