/*
 * Tells ThreadSanitizer of an order that passes through the kernel, where it cannot see it: what
 * one thread did before happens_before(), another sees after happens_after() with the same address.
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
