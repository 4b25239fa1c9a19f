/* Loading and unloading. Neither opens a file, starts a thread or reads the run's settings. */
#include <dlfcn.h>

#include "kernel/process.h"
#include "preload/wrapper.h"

#define DEFINE_NEXT(name) _Atomic(void *) next_##name;
FOR_EACH_NEXT(DEFINE_NEXT)

void *next_resolve(_Atomic(void *) *slot, const char *name)
{
	static _Thread_local const void *volatile sought;
	int saved_errno = errno;
	void *function;

	if (sought == slot)
		return NULL; /* dlsym() itself has called this function */
	sought = slot;
	/* Before glibc 2.36, dlsym() finds the older nftw(), which ignores FTW_ACTIONRETVAL. */
	function = slot == &next_nftw ? dlvsym(RTLD_NEXT, name, "GLIBC_2.3.3") : NULL;
	if (!function)
		function = dlsym(RTLD_NEXT, name);
	sought = NULL;
	if (!function)
		dlerror(); /* an older libc, whose programs cannot ask for it either */
	atomic_store_explicit(slot, function, memory_order_relaxed);
	errno = saved_errno;
	return function;
}

/* dlsym() is not safe in a signal handler. Only earlier constructors still resolve on demand. */
__attribute__((constructor)) static void resolve_all(void)
{
#define RESOLVE_NEXT(name) next_resolve(&next_##name, #name);
	FOR_EACH_NEXT(RESOLVE_NEXT)
}

/* As `verbsim run` says in ASAN_OPTIONS, which a test harness may have replaced since. */
const char *__asan_default_options(void);
__attribute__((weak)) const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}

__attribute__((destructor)) static void prepare_exit(void)
{
	process_prepare_exit();
}
