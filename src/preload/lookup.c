/*
 * The registration caches of UCX, Open MPI and libfabric patch libc's munmap() and related
 * functions, to see what the allocator unmaps. They find each function with dlsym(), which would
 * often return verbsim's wrapper instead. libc's allocator never calls the wrapper, so the caches
 * would miss its unmapping and go on using stale registrations.
 *
 * So a lookup of those names returns what it would without verbsim. The exception is RTLD_NEXT from
 * a library, such as a sanitizer, whose own wrapper must go on to ours. Calls that the dynamic
 * linker binds still reach our wrappers.
 */
#include <dlfcn.h>
#include <link.h>

#include "util/bits.h"

#if defined(__x86_64__)
#define FIRST_DLSYM_VERSION "GLIBC_2.2.5"
#else
#define FIRST_DLSYM_VERSION "GLIBC_2.17"
#endif

typedef void *dlsym_fn(void *handle, const char *name);

static dlsym_fn *libc_dlsym(void)
{
	static dlsym_fn *_Atomic function;

	if (!function)
		function = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
	if (!function)
		function = dlvsym(RTLD_NEXT, "dlsym", FIRST_DLSYM_VERSION);
	return function;
}

static bool is_called_by_allocator(const char *name)
{
	static const char names[][8] = { "mmap", "munmap", "mremap", "madvise", "brk", "sbrk" };

	/* Avoid strcmp(): a sanitizer that is starting up has not yet resolved the real one. */
	for (size_t i = 0; name && i < ARRAY_SIZE(names); i++)
		for (size_t at = 0; name[at] == names[i][at]; at++)
			if (!name[at])
				return true;
	return false;
}

static const struct link_map *object_at(const void *address)
{
	void *object = NULL;
	Dl_info unused;

	return dladdr1(address, &unused, &object, RTLD_DL_LINKMAP) ? object : NULL;
}

/*
 * The definition that our wrapper hides, or NULL if the caller's lookup should proceed unchanged.
 */
__attribute__((noinline)) static void *look_past_wrapper(void *handle, const char *name,
							 const void *caller)
{
	const struct link_map *ours = object_at((void *)look_past_wrapper);
	const struct link_map *callers = object_at(caller);
	bool is_from_program = callers && !callers->l_prev;
	void *volatile next; /* prevents a tail call, so that RTLD_NEXT starts from here */

	if ((handle != RTLD_DEFAULT && (handle != RTLD_NEXT || !is_from_program)) ||
	    object_at(libc_dlsym()(RTLD_DEFAULT, name)) != ours)
		return NULL;
	next = libc_dlsym()(RTLD_NEXT, name);
	return next;
}

void *dlsym(void *handle, const char *name)
{
	void *function = is_called_by_allocator(name)
				 ? look_past_wrapper(handle, name, __builtin_return_address(0))
				 : NULL;

	if (function)
		return function;
	/*
	 * dlsym() identifies its caller by the return address, so this must be a tail call. See
	 * CMakeLists.txt.
	 */
	return libc_dlsym()(handle, name);
}
