/*
 * Tells ThreadSanitizer about synchronisation through the kernel, which it cannot see. What one
 * thread did before happens_before() is visible to another after happens_after() on that address.
 */
#pragma once

#ifdef VERBSIM_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
#define happens_before(address) __tsan_release(address)
#define happens_after(address) __tsan_acquire(address)
#else
#define happens_before(address) ((void)0)
#define happens_after(address) ((void)0)
#endif
