/*
 * A device and its provider map the same ring at two addresses, and so do the two ends of a link.
 * ThreadSanitizer goes by address, so it would see neither their races nor their releases and
 * acquires. Here a second mapping of the same bytes is the first one again, and it sees both.
 *
 * This file is not instrumented, so its own lock puts no threads in order.
 */
#include <dlfcn.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/bits.h"

struct view {
	dev_t device;
	ino_t inode;
	off_t offset;
	char *start;
	size_t size;
	unsigned users; /* 0 if the entry is free */
};

static struct view views[1024];
static atomic_flag is_locked = ATOMIC_FLAG_INIT;
static __typeof__(&mmap) next_mmap;
static __typeof__(&munmap) next_munmap;

static void lock(void)
{
	while (atomic_flag_test_and_set(&is_locked))
		sched_yield();
	if (!next_mmap) {
		next_mmap = (__typeof__(&mmap))dlsym(RTLD_NEXT, "mmap");
		next_munmap = (__typeof__(&munmap))dlsym(RTLD_NEXT, "munmap");
	}
}

static void *share(const struct stat *file, size_t size, off_t offset)
{
	for (struct view *view = views; view < views + ARRAY_SIZE(views); view++) {
		if (view->users && view->inode == file->st_ino && view->device == file->st_dev &&
		    offset >= view->offset && offset - view->offset + size <= view->size) {
			view->users++;
			return view->start + (offset - view->offset);
		}
	}
	return NULL;
}

static void remember(struct view new)
{
	struct view *view = views;

	while (view->users)
		if (++view == views + ARRAY_SIZE(views))
			abort();
	*view = new;
}

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	struct stat file;
	/* Not fstat(), in which libverbsim.so takes its lock. Only memfds have no name. */
	bool is_memfd =
		(flags & MAP_SHARED) && syscall(SYS_fstat, fd, &file) == 0 && !file.st_nlink;
	void *start;

	lock();
	start = is_memfd ? share(&file, size, offset) : NULL;
	if (!start) {
		start = next_mmap(address, size, protection, flags, fd, offset);
		if (is_memfd && start != MAP_FAILED)
			remember((struct view){ file.st_dev, file.st_ino, offset, start, size, 1 });
	}
	atomic_flag_clear(&is_locked);
	return start;
}

int munmap(void *address, size_t size)
{
	struct view *view = views;
	int result = 0;

	lock();
	while (view < views + ARRAY_SIZE(views) &&
	       !(view->users && (uintptr_t)address - (uintptr_t)view->start < view->size))
		view++;
	if (view == views + ARRAY_SIZE(views))
		result = next_munmap(address, size);
	else if (--view->users == 0)
		result = next_munmap(view->start, view->size);
	atomic_flag_clear(&is_locked);
	return result;
}
