/*
 * For a program built with ThreadSanitizer. TSan sees verbsim's memcpy() and malloc() calls, but
 * not the locks around them. So it is told to ignore accesses while such a lock is held.
 */
#pragma once

#include <stdbool.h>

#include "util/bits.h"

__attribute__((weak)) void AnnotateIgnoreWritesBegin(const char *file, int line);
__attribute__((weak)) void AnnotateIgnoreWritesEnd(const char *file, int line);
__attribute__((weak)) void AnnotateHappensAfter(const char *file, int line, void *address);
__attribute__((weak)) void AnnotateHappensBefore(const char *file, int line, void *address);

/* Whether the program has TSan and verbsim does not. If both have it, TSan sees the locks too. */
static inline bool race_detector_needs_annotations(void)
{
#ifdef VERBSIM_THREAD_SANITIZER
	return false;
#else
	return unlikely(AnnotateIgnoreWritesBegin && AnnotateIgnoreWritesEnd &&
			AnnotateHappensAfter && AnnotateHappensBefore);
#endif
}

/*
 * Makes TSan ignore reads and writes. Unless `lock` is NULL, it also orders this section after the
 * previous one on that lock.
 */
static inline void race_detector_ignore_begin(void *lock)
{
	if (!race_detector_needs_annotations())
		return;
	if (lock)
		AnnotateHappensAfter("verbsim", 0, lock);
	AnnotateIgnoreWritesBegin("verbsim", 0);
}

static inline void race_detector_ignore_end(void *lock)
{
	if (!race_detector_needs_annotations())
		return;
	AnnotateIgnoreWritesEnd("verbsim", 0);
	if (lock)
		AnnotateHappensBefore("verbsim", 0, lock);
}
