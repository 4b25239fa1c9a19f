#include "cli/environment.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/installation.h"
#include "cli/launchers.h"
#include "cli/seccomp.h"
#include "config/hosts.h"
#include "kernel/fs/sysfs_tree.h"
#include "text/word.h"
#include "util/files.h"
#include "util/log.h"

/* Lets a nested run tell verbsim's entries in LD_PRELOAD and LD_LIBRARY_PATH from the user's. */
#define DIRECTORY_VARIABLE "VERBSIM_LIBRARY_DIR"

/* ASan insists on being loaded first, but also works after libraries that forward their calls. */
#ifdef VERBSIM_SANITIZER_RUNTIME
/* Most leaks would be the program's. */
#define ASAN_DEFAULTS "verify_asan_link_order=0:detect_leaks=0"
#else
#define ASAN_DEFAULTS "verify_asan_link_order=0"
#endif

enum {
	SYSFS_ROOT_MAX = 160
};

/* Sets the variable and frees `value`, which is NULL if its allocation failed. */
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

/* Removes the entries that start with `prefix` from the list in the variable `name`. */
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
	char variable[HOST_VARIABLE_SIZE];
	char prefix[PATH_MAX];
	int err;

	for (unsigned depth = 1; hosts_variable(depth, variable); depth++)
		unsetenv(variable);
	launchers_leave_outer_run();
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

/*
 * Preloading takes precedence over a program's own RPATH. LD_LIBRARY_PATH is set as well, for
 * programs that search for the library files themselves.
 */
static int preload_builtin_libraries(const char *directory, struct user_error *user_error)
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

static int preload_model_hooks(const struct run_config *config, const char *directory,
			       struct user_error *user_error)
{
	int err = 0;

	for (const struct nic_model *const *model = nic_models; !err && *model; model++) {
		bool is_used = false;

		for (unsigned i = 0; i < config->device_count; i++)
			is_used |= config->devices[i].model == *model;
		if (is_used && (*model)->hooks_library)
			err = preload(directory, (*model)->hooks_library, user_error);
	}
	return err;
}

/* Each library is put in front of those added earlier, and of the user's own LD_PRELOAD. */
static int load_libraries(const struct run_config *config, enum verbs_choice verbs,
			  struct user_error *user_error)
{
	char directory[PATH_MAX];
	int err = installation_directory(directory, user_error);

	if (!err)
		err = set_owned(DIRECTORY_VARIABLE, strdup(directory));
	if (err)
		return err;
	if (verbs == VERBS_BUILTIN)
		err = preload_builtin_libraries(directory, user_error);
	else
		err = preload(directory, "libverbsim-hooks.so", user_error);
	if (!err)
		err = preload_model_hooks(config, directory, user_error);
	if (!err)
		err = preload(directory, "libverbsim.so", user_error);
#ifdef VERBSIM_SANITIZER_RUNTIME
	if (!err)
		err = prepend("LD_PRELOAD", VERBSIM_SANITIZER_RUNTIME);
#endif
	return err;
}

/*
 * The value of SYSFS_PATH. The real path of the run's tree works even for calls that bypass the
 * libc wrappers, but libibverbs stores paths in 256 bytes. If the real path is too long for that,
 * use /sys and rely on the wrappers to redirect it. Under --hosts do so too, since launchers copy
 * the variable from one host to another.
 */
static const char *sysfs_path(const struct run_config *config)
{
	return strlen(config->sysfs_root) <= SYSFS_ROOT_MAX && !config->fabric.host_count
		       ? config->sysfs_root
		       : "/sys";
}

/* Sets defaults for sanitizers and valgrind. The user's own options follow, and override them. */
static int set_tool_options(void)
{
	int err = prepend("ASAN_OPTIONS", ASAN_DEFAULTS);

	/* Because of the engine's thread, TSan would kill any forked child that starts a thread. */
	if (!err)
		err = prepend("TSAN_OPTIONS", "die_after_fork=0");
	/* Without fair scheduling, a program that spins on memory starves the engine's thread. */
	return err ? err : prepend_with("VALGRIND_OPTS", "--fair-sched=try", " ");
}

/* Containers export it, and bash then keeps it. */
static int set_host_name(const struct run_config *config)
{
	char name[VALUE_TEXT_SIZE];

	return getenv("HOSTNAME")
		       ? set_owned("HOSTNAME", strdup(hosts_describe(&config->devices[0], name)))
		       : 0;
}

/* Lets scripts say `verbsim on`, however verbsim itself was started. The user's PATH comes first.
 */
static int offer_command(void)
{
	const char *path = getenv("PATH");
	char *longer;

	if (!path)
		return 0;
	return set_owned("PATH",
			 asprintf(&longer, "%s:%s/../../bin", path, getenv(DIRECTORY_VARIABLE)) < 0
				 ? NULL
				 : longer);
}

static int enter_hosts(const struct run_config *config, struct user_error *user_error)
{
	int err = set_host_name(config);

	if (!err)
		err = offer_command();
	return err ? err : launchers_enter_run(config, getenv(DIRECTORY_VARIABLE), user_error);
}

int environment_enter_host(struct run_config *config, unsigned number,
			   struct user_error *user_error)
{
	char variable[HOST_VARIABLE_SIZE];
	char name[VALUE_TEXT_SIZE];
	unsigned depth = 1;
	int err;

	hosts_move_to(config, number);
	hosts_describe(&config->devices[0], name);
	while (hosts_variable(depth, variable))
		depth++;
	err = sysfs_tree_create(config);
	if (!err)
		err = set_owned(variable, strdup(name));
	if (!err)
		err = set_host_name(config);
	if (err)
		return refuse_input(user_error, "cannot set up %s in '%s': %s%s", name,
				    config->sysfs_root, strerror(-err),
				    err == -ENOENT ? "; has the run ended?" : log_advice(-err));
	return 0;
}

int environment_enter_run(const struct run_config *config, enum verbs_choice verbs,
			  struct user_error *user_error)
{
	int err = leave_outer_run();

	if (!err)
		err = load_libraries(config, verbs, user_error);
	if (!err)
		err = set_tool_options();
	if (!err && run_config_allows_single_copy() && seccomp_kills_single_copy())
		err = set_owned("VERBSIM_SINGLE_COPY", strdup("0"));
	if (!err)
		err = set_owned("SYSFS_PATH", strdup(sysfs_path(config)));
	if (!err)
		err = set_owned(RUN_CONFIG_VARIABLE, run_config_encode(config));
	if (!err && config->fabric.host_count)
		err = enter_hosts(config, user_error);
	if (err == -ENOMEM)
		refuse_input(user_error, "out of memory");
	return err;
}
