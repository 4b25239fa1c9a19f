/* The whole pages that hold a range of bytes. */
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "util/bits.h"

struct pages {
	void *start;
	size_t size;
};

static inline struct pages pages_around(const void *bytes, size_t size)
{
	uint64_t page_size = (uint64_t)sysconf(_SC_PAGESIZE);
	uint64_t start = (uintptr_t)bytes & ~(page_size - 1);

	return (struct pages){ pointer_from(start),
			       align_up((uintptr_t)bytes + size, page_size) - start };
}

static inline bool pages_contain(struct pages pages, const void *byte)
{
	return (uintptr_t)byte - (uintptr_t)pages.start < pages.size;
}

static inline void pages_set_writable(struct pages pages, bool writable)
{
	mprotect(pages.start, pages.size, PROT_READ | (writable ? PROT_WRITE : 0));
}
