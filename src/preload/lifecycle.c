/* Loading and unloading. Neither opens a file, starts a thread or reads the run's settings. */
#include <dlfcn.h>

#include "kernel/process.h"
#include "preload/wrapper.h"

#define DEFINE_NEXT(name) _Atomic(void *) next_##name;
FOR_EACH_NEXT(DEFINE_NEXT)

void *next_resolve(_Atomic(void *) *slot, const char *name)
{
	static _Thread_local const void *volatile resolving_slot;
	int saved_errno = errno;
	void *function;

	if (resolving_slot == slot)
		return NULL; /* dlsym() itself has called this function */
	resolving_slot = slot;
	/* Before glibc 2.36, dlsym() finds the older nftw(), which ignores FTW_ACTIONRETVAL. */
	function = slot == &next_nftw ? dlvsym(RTLD_NEXT, name, "GLIBC_2.3.3") : NULL;
	if (!function)
		function = dlsym(RTLD_NEXT, name);
	resolving_slot = NULL;
	if (!function)
		/* Clear the error: this libc lacks the function, so no program calls it. */
		dlerror();
	atomic_store_explicit(slot, function, memory_order_relaxed);
	errno = saved_errno;
	return function;
}

/*
 * Resolves everything at load time, since dlsym() is not safe in a signal handler. Only calls from
 * earlier constructors still resolve on demand.
 */
__attribute__((constructor)) static void resolve_all(void)
{
#define RESOLVE_NEXT(name) next_resolve(&next_##name, #name);
	FOR_EACH_NEXT(RESOLVE_NEXT)
}

/*
 * Repeats the default that `verbsim run` puts in ASAN_OPTIONS, in case a test harness has replaced
 * that variable.
 */
const char *__asan_default_options(void);
__attribute__((weak)) const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}

__attribute__((destructor)) static void prepare_exit(void)
{
	process_prepare_exit();
}
