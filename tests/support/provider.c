/* Tells the verbs libraries apart by the files that the process has mapped. */
#include "support/provider.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/cmocka_all.h"

static unsigned loaded_release;

static bool is_under(const char *path, const char *variable)
{
	const char *directory = getenv(variable);
	char resolved[PATH_MAX];

	return directory && realpath(directory, resolved) &&
	       strncmp(path, resolved, strlen(resolved)) == 0 && path[strlen(resolved)] == '/';
}

static const char *origin_of(const char *path)
{
	if (is_under(path, "VERBSIM_CLIENTS"))
		return "conda";
	return is_under(path, "VERBSIM_BUILD") ? "builtin" : "system";
}

/* rdma-core's files are named libNAME.so.1.ABI.RELEASE.PATCH. */
static unsigned release_of(const char *path)
{
	const char *abi = strstr(path, ".so.1.");
	const char *release = abi ? strchr(abi + strlen(".so.1."), '.') : NULL;

	return release ? (unsigned)strtoul(release + 1, NULL, 10) : 0;
}

static bool is_verbs_library(const char *path)
{
	return strstr(path, "/libibverbs.so") || strstr(path, "/libefa.so") ||
	       strstr(path, "/libmana.so");
}

int provider_confirm(void **state)
{
	const char *chosen = getenv("TEST_PROVIDER");
	FILE *maps;
	char line[PATH_MAX + 128];
	bool as_chosen = true;

	(void)state;
	if (chosen && strcmp(chosen, "none") == 0)
		return 0;
	maps = chosen ? fopen("/proc/self/maps", "re") : NULL;
	if (!maps) {
		print_error("run this program through tests/support/with-provider\n");
		return -1;
	}
	while (fgets(line, sizeof(line), maps)) {
		const char *path = strchr(line, '/');

		if (!path || !is_verbs_library(path))
			continue;
		if (strcmp(origin_of(path), chosen) != 0) {
			print_error("the %s provider was chosen, but this is loaded: %s", chosen,
				    path);
			as_chosen = false;
		}
		loaded_release = strcmp(chosen, "builtin") == 0 ? UINT_MAX : release_of(path);
	}
	(void)fclose(maps);
	return as_chosen && loaded_release ? 0 : -1;
}

bool provider_since(unsigned release)
{
	if (!loaded_release)
		provider_confirm(NULL);
	return loaded_release >= release;
}

bool is_hook(const void *function)
{
	Dl_info where;

	return dladdr(function, &where) && strstr(where.dli_fname, "/libverbsim");
}
