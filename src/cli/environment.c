#include "cli/environment.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/installation.h"
#include "cli/seccomp.h"
#include "text/word.h"
#include "util/files.h"

/* Tells a nested run which entries of the loader's lists are ours rather than the user's. */
#define DIRECTORY_VARIABLE "VERBSIM_LIBRARY_DIR"

/* ASan wants to be loaded first, but works behind libraries that pass their calls on. */
#ifdef VERBSIM_SANITIZER_RUNTIME
#define ASAN_DEFAULTS "verify_asan_link_order=0:detect_leaks=0" /* most leaks would be others' */
#else
#define ASAN_DEFAULTS "verify_asan_link_order=0"
#endif

enum {
	SYSFS_ROOT_MAX = 160
};

/* Takes over `value`, which is NULL if memory ran out. */
static int set_owned(const char *name, char *value)
{
	int err = value && setenv(name, value, 1) == 0 ? 0 : -ENOMEM;

	free(value);
	return err;
}

static bool starts_with(struct word word, const char *prefix)
{
	size_t length = strlen(prefix);

	return (size_t)word.length >= length && memcmp(word.start, prefix, length) == 0;
}

static int prepend_with(const char *name, const char *entry, const char *separator)
{
	const char *old = getenv(name);
	char *list;

	if (!old || !old[0])
		return set_owned(name, strdup(entry));
	if (starts_with(word_from(old), entry) && strchr(separator, old[strlen(entry)]))
		return 0;
	return set_owned(name, asprintf(&list, "%s%s%s", entry, separator, old) < 0 ? NULL : list);
}

static int prepend(const char *name, const char *entry)
{
	return prepend_with(name, entry, ":");
}

/* Drops the entries that start with `prefix` from a list, and keeps the rest as they are. */
static int drop_entries(const char *name, const char *separators, const char *prefix)
{
	const char *next = getenv(name);
	size_t used = 0;
	char *kept;

	if (!next)
		return 0;
	kept = calloc(strlen(next) + 1, 1);
	if (!kept)
		return -ENOMEM;
	while (*next) {
		struct word entry = { next, (int)strcspn(next, separators) };
		size_t length = entry.length + (next[entry.length] != '\0');

		if (!starts_with(entry, prefix)) {
			memcpy(kept + used, next, length);
			used += length;
		} else if (used && !next[entry.length]) {
			kept[--used] = '\0'; /* a separator at the end would mean "." */
		}
		next += length;
	}
	if (used)
		return set_owned(name, kept);
	free(kept);
	return unsetenv(name);
}

static int leave_outer_run(void)
{
	const char *outer = getenv(DIRECTORY_VARIABLE);
	char prefix[PATH_MAX];
	int err;

	if (!outer || !outer[0] || files_path(prefix, "%s/", outer))
		return 0;
	err = drop_entries("LD_PRELOAD", ": ", prefix);
	return err ? err : drop_entries("LD_LIBRARY_PATH", ":;", prefix);
}

static int preload(const char *directory, const char *name, struct user_error *user_error)
{
	char path[PATH_MAX];
	int err = installation_file(directory, name, path, user_error);

	return err ? err : prepend("LD_PRELOAD", path);
}

/* Preloading beats a program's own run path. The search path serves those who look for the files.
 */
static int stand_in_for_rdma_core(const char *directory, struct user_error *user_error)
{
	char builtin[PATH_MAX];
	int err = installation_file(directory, "builtin", builtin, user_error);

	if (!err)
		err = preload(builtin, "libverbsim-names.so", user_error);
	for (size_t i = 0; !err && nic_models[i]; i++)
		if (nic_models[i]->provider_library)
			err = preload(builtin, nic_models[i]->provider_library, user_error);
	if (!err)
		err = preload(builtin, "libibverbs.so.1", user_error);
	return err ? err : prepend("LD_LIBRARY_PATH", builtin);
}

/* Each library goes in front of those before it, and of the user's. */
static int load_libraries(enum verbs_choice verbs, struct user_error *user_error)
{
	char directory[PATH_MAX];
	int err = installation_directory(directory, user_error);

	if (!err)
		err = set_owned(DIRECTORY_VARIABLE, strdup(directory));
	if (err)
		return err;
	if (verbs == VERBS_BUILTIN)
		err = stand_in_for_rdma_core(directory, user_error);
	else
		err = preload(directory, "libverbsim-hooks.so", user_error);
	if (!err)
		err = preload(directory, "libverbsim.so", user_error);
#ifdef VERBSIM_SANITIZER_RUNTIME
	if (!err)
		err = prepend("LD_PRELOAD", VERBSIM_SANITIZER_RUNTIME);
#endif
	return err;
}

/*
 * The tree's own path serves calls that no wrapper sees, but libibverbs keeps paths in 256 bytes.
 * For a longer one, the wrappers' redirection of /sys has to do.
 */
static const char *sysfs_path(const struct run_config *config)
{
	return strlen(config->sysfs_root) <= SYSFS_ROOT_MAX ? config->sysfs_root : "/sys";
}

/* The user's own options come later, and win. */
static int advise_tools(void)
{
	int err = prepend("ASAN_OPTIONS", ASAN_DEFAULTS);

	/* Our thread would make the child of any fork() count as one that may start none. */
	if (!err)
		err = prepend("TSAN_OPTIONS", "die_after_fork=0");
	/* A program that waits by spinning on memory would never let that thread run. */
	return err ? err : prepend_with("VALGRIND_OPTS", "--fair-sched=try", " ");
}

int environment_enter_run(const struct run_config *config, enum verbs_choice verbs,
			  struct user_error *user_error)
{
	int err = leave_outer_run();

	if (!err)
		err = load_libraries(verbs, user_error);
	if (!err)
		err = advise_tools();
	if (!err && run_config_allows_single_copy() && seccomp_punishes_single_copy())
		err = set_owned("VERBSIM_SINGLE_COPY", strdup("0"));
	if (!err)
		err = set_owned("SYSFS_PATH", strdup(sysfs_path(config)));
	if (!err)
		err = set_owned(RUN_CONFIG_VARIABLE, run_config_encode(config));
	if (err == -ENOMEM)
		refuse_input(user_error, "out of memory");
	return err;
}
