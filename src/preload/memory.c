/*
 * Calls that change the address space. Each still goes on to libc, whose code the registration
 * caches of UCX, Open MPI and libfabric patch in order to see it.
 */
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "kernel/memory/address_space.h"
#include "pin/pin.h"
#include "preload/wrapper.h"

void *mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset)
{
	if (pins_exist())
		before_mmap(address, length, protection, flags, fd, offset);
	return NEXT(mmap)(address, length, protection, flags, fd, offset);
}
ALIAS(mmap64, mmap);

int munmap(void *address, size_t length)
{
	if (pins_exist())
		before_munmap(address, length);
	return NEXT(munmap)(address, length);
}

void *mremap(void *address, size_t length, size_t new_length, int flags, ...)
{
	struct space_change change;
	va_list arguments;
	void *result;

	va_start(arguments, flags);
	result = flags & ~MREMAP_MAYMOVE ? va_arg(arguments, void *) : NULL;
	va_end(arguments);
	change = before_mremap(address, length, new_length, flags, result);
	result = NEXT(mremap)(address, length, new_length, flags, result);
	after_mremap(change, result);
	return result;
}

int madvise(void *address, size_t length, int advice)
{
	int result;

	before_madvise(address, length, advice);
	result = NEXT(madvise)(address, length, advice);
	after_madvise(address, length, advice);
	return result;
}

int mprotect(void *address, size_t length, int protection)
{
	struct space_change change = before_mprotect(address, length, protection);
	int result = NEXT(mprotect)(address, length, protection);

	after_mprotect(change, protection, result);
	return result;
}

int pkey_mprotect(void *address, size_t length, int protection, int key)
{
	struct space_change change = before_mprotect(address, length, protection);
	int result = NEXT(pkey_mprotect)(address, length, protection, key);

	after_mprotect(change, protection, result);
	return result;
}

int brk(void *end)
{
	before_brk(end);
	return NEXT(brk)(end);
}

void *sbrk(intptr_t increment)
{
	if (increment < 0)
		before_brk((char *)NEXT(sbrk)(0) + increment);
	return NEXT(sbrk)(increment);
}

void *shmat(int id, const void *address, int flags)
{
	before_shmat(id, address, flags);
	return NEXT(shmat)(id, address, flags);
}

int shmdt(const void *address)
{
	before_shmdt(address);
	return NEXT(shmdt)(address);
}
