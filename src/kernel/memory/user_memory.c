#include "kernel/memory/user_memory.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "pin/pages.h"
#include "util/bits.h"
#include "util/maps.h"

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif

enum {
	/*
	 * Registration faults the pages in, which keeps page faults off the data path. An MR above
	 * this size faults on use instead: one sized for a server must not exhaust a laptop.
	 */
	POPULATE_LIMIT = 256 << 20,
	/* Up to this size, touching each page costs less than reading /proc/self/maps. */
	TOUCH_LIMIT = 1 << 20,
	FRAMES_LIMIT = 16 << 10,
};

_Thread_local uintptr_t user_wrapper_frame;

/* The limit rules out a signal handler's other stack. */
bool user_is_in_live_frames(uint64_t address, uint64_t end)
{
	uintptr_t own_frame = (uintptr_t)__builtin_frame_address(0);

	return user_wrapper_frame - own_frame < FRAMES_LIMIT && address >= own_frame &&
	       end <= user_wrapper_frame;
}

static int touch_pages(uint64_t address, size_t size, bool is_written)
{
	uint64_t end = address + size;

	if (end < address)
		return -EFAULT;
	if (user_is_in_live_frames(address, end))
		return 0;
	for (uint64_t next = address; next < end; next = align_up(next + 1, page_size()))
		if (!page_touch(next, is_written))
			return -EFAULT;
	return 0;
}

int user_read(void *to, uint64_t address, size_t size)
{
	int err = touch_pages(address, size, false);

	if (!err && size)
		memcpy(to, pointer_from(address), size);
	return err;
}

int user_check_writable(uint64_t address, size_t size)
{
	return touch_pages(address, size, true);
}

int user_write(uint64_t address, const void *from, size_t size)
{
	int err = user_check_writable(address, size);

	if (!err && size)
		memcpy(pointer_from(address), from, size);
	return err;
}

int user_write_padded(uint64_t address, size_t room, const void *from, size_t size)
{
	int err = user_check_writable(address, room);

	if (!err && room)
		memcpy(memset(pointer_from(address), 0, room), from, MIN_OF(room, size));
	return err;
}

static int check_mappings(uint64_t start, uint64_t end, bool is_written)
{
	FILE *maps = maps_open();
	struct maps_entry entry;

	if (!maps)
		return touch_pages(start, end - start, is_written);
	while (start < end && maps_next(maps, &entry)) {
		if (entry.end <= start)
			continue;
		if (entry.start > start ||
		    !(entry.protection & (is_written ? PROT_WRITE : PROT_READ)))
			break;
		start = entry.end;
	}
	fclose(maps);
	return start < end ? -EFAULT : 0;
}

/* Whether MADV_POPULATE_* works. qemu-user ignores it and reports success, even for address 0. */
static bool can_populate(void)
{
	static _Atomic enum {
		UNKNOWN,
		YES,
		NO
	} answer;

	if (answer == UNKNOWN)
		answer = madvise(NULL, page_size(), MADV_POPULATE_READ) ? YES : NO;
	return answer == YES;
}

int user_pin(uint64_t address, uint64_t size, bool is_written)
{
	uint64_t start = address & ~(page_size() - 1);
	uint64_t end = align_up(address + size, page_size());

	if (!size || address + size < address || end < address + size)
		return -EINVAL;
	if (size <= POPULATE_LIMIT && can_populate()) {
		if (madvise(pointer_from(start), end - start,
			    is_written ? MADV_POPULATE_WRITE : MADV_POPULATE_READ) == 0)
			return 0;
		if (errno == EFAULT)
			return -EFAULT;
		/*
		 * Any other error may mean a bad range, or a kernel before 5.14: check another way.
		 */
	}
	return size <= TOUCH_LIMIT ? touch_pages(start, end - start, is_written)
				   : check_mappings(start, end, is_written);
}
