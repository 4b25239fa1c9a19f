/*
 * For a program built with ThreadSanitizer. It sees the memcpy() and malloc() calls that verbsim
 * makes, but not the locks around them, so it is asked to look away while one is held.
 */
#pragma once

#include <stdbool.h>

#include "util/bits.h"

__attribute__((weak)) void AnnotateIgnoreWritesBegin(const char *file, int line);
__attribute__((weak)) void AnnotateIgnoreWritesEnd(const char *file, int line);
__attribute__((weak)) void AnnotateHappensAfter(const char *file, int line, void *address);
__attribute__((weak)) void AnnotateHappensBefore(const char *file, int line, void *address);

/* False if verbsim itself was built for it: it then sees everything. */
static inline bool race_detector_is_half_blind(void)
{
#ifdef VERBSIM_THREAD_SANITIZER
	return false;
#else
	return unlikely(AnnotateIgnoreWritesBegin && AnnotateIgnoreWritesEnd &&
			AnnotateHappensAfter && AnnotateHappensBefore);
#endif
}

/* With a `lock`, it learns that these sections follow each other. Reads are ignored with writes. */
static inline void race_detector_look_away(void *lock)
{
	if (!race_detector_is_half_blind())
		return;
	if (lock)
		AnnotateHappensAfter("verbsim", 0, lock);
	AnnotateIgnoreWritesBegin("verbsim", 0);
}

static inline void race_detector_look_back(void *lock)
{
	if (!race_detector_is_half_blind())
		return;
	AnnotateIgnoreWritesEnd("verbsim", 0);
	if (lock)
		AnnotateHappensBefore("verbsim", 0, lock);
}
