/* Loading and unloading. Neither opens a file, starts a thread or reads the run's settings. */
#include <dlfcn.h>

#include "kernel/process.h"
#include "preload/wrapper.h"

#define DEFINE_NEXT(name) _Atomic(void *) next_##name;
FOR_EACH_NEXT(DEFINE_NEXT)

void *next_resolve(_Atomic(void *) *slot, const char *name)
{
	int saved_errno = errno;
	void *function = dlsym(RTLD_NEXT, name);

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

__attribute__((destructor)) static void prepare_exit(void)
{
	process_prepare_exit();
}
