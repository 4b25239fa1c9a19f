/*
 * Hooks for the calls that change the program's address space, which keep registered pages
 * reachable (pin/pin.h). A call that touches no registered page takes no lock. The hooks keep
 * errno.
 */
#pragma once

#include <sys/types.h>

#include "pin/pin.h"

/* Each precedes the call that it is named for, and does nothing if the call is sure to fail. */
void before_munmap(const void *address, size_t length);
void before_mmap(const void *address, size_t length, int protection, int flags, int fd,
		 off_t offset);
void before_madvise(const void *address, size_t length, int advice);
void before_brk(const void *end);
void before_shmat(int id, const void *address, int flags);
void before_shmdt(const void *address);

void after_madvise(const void *address, size_t length, int advice);

/*
 * State between a before_*() and its after_*(), for a call whose effect is known only from its
 * result. If `is_locked`, the engine's lock is held in between, so no adapter touches memory.
 */
struct space_change {
	struct address_range pages;
	bool is_locked;
};

struct space_change before_mremap(const void *address, size_t length, size_t new_length, int flags,
				  const void *new_address);
void after_mremap(struct space_change change, const void *result);

struct space_change before_mprotect(const void *address, size_t length, int protection);
void after_mprotect(struct space_change change, int protection, int result);

/* Takes the engine's lock, or returns false rather than deadlock. Also for allocator.c. */
bool address_space_lock(void);
