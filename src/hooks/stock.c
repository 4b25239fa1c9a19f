#include "hooks/stock.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

#include "util/log.h"

static bool is_ours(const void *function)
{
	static const char marker;
	Dl_info theirs;
	Dl_info ours;

	return dladdr(function, &theirs) && dladdr(&marker, &ours) &&
	       theirs.dli_fbase == ours.dli_fbase;
}

/* Looks in a library, and in those that it needs, if it is loaded. */
static void *find_from(const char *library, const char *name, const char *version)
{
	void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
	void *function;

	if (!handle)
		return NULL;
	function = dlvsym(handle, name, version);
	dlclose(handle);
	return function && !is_ours(function) ? function : NULL;
}

/*
 * RTLD_NEXT searches only the global scope, and misses libraries loaded by a plug-in such as a UCX
 * module. So the caller's own dependencies are tried next, before `library`, since a Python wheel
 * carries rdma-core under other names.
 */
void *stock_find(const char *library, const char *name, const char *version, const void *caller)
{
	void *function = dlvsym(RTLD_NEXT, name, version);
	Dl_info plugin;

	if (function)
		return function;
	if (dladdr(caller, &plugin))
		function = find_from(plugin.dli_fname, name, version);
	if (!function)
		function = find_from(library, name, version);
	dlerror(); /* clear our failed look-ups, so that the program does not see them */
	if (!function)
		errno = -refuse(EOPNOTSUPP, "the program's %s has no %s; try --verbs builtin",
				library, name);
	return function;
}
