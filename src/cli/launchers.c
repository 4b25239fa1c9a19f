#include "cli/launchers.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "text/values.h"
#include "util/bits.h"
#include "util/files.h"

/* Stand-ins for three values, which `verbsim devices` shows as they are. */
#define OPEN_MPI_HOSTS "(a file of the hosts, with one slot each)"
#define MPICH_HOSTS "(a file of the hosts)"
#define REMOTE_SHELL "(verbsim on)"

/* The names of the variables that this run has set, each followed by a space. */
#define SET_VARIABLE "VERBSIM_HOST_SETTINGS"

static const struct setting {
	const char *name;
	const char *value;
	const char *models; /* NULL for all */
	/* The user's own choice may go by these names too. Each follows a prefix such as OMPI_MCA_.
	 */
	const char *synonyms;
} settings[] = {
	/* Open MPI 5, and then 4. The hosts share the machine's cores, so ranks are not bound. */
	{ "PRTE_MCA_prte_default_hostfile", OPEN_MPI_HOSTS, NULL,
	  "orte_default_hostfile prte_default_dash_host" },
	{ "PRTE_MCA_plm_ssh_agent", REMOTE_SHELL, NULL, "plm_rsh_agent orte_rsh_agent" },
	{ "PRTE_MCA_rmaps_default_mapping_policy", "node:oversubscribe", NULL,
	  "rmaps_base_mapping_policy mapby" },
	{ "PRTE_MCA_hwloc_default_binding_policy", "none", NULL,
	  "hwloc_base_binding_policy bindto" },
	{ "OMPI_MCA_orte_default_hostfile", OPEN_MPI_HOSTS, NULL,
	  "prte_default_hostfile orte_default_dash_host" },
	{ "OMPI_MCA_plm_rsh_agent", REMOTE_SHELL, NULL, "plm_ssh_agent orte_rsh_agent" },
	{ "OMPI_MCA_rmaps_base_oversubscribe", "1", NULL,
	  "rmaps_base_no_oversubscribe rmaps_default_mapping_policy" },
	{ "OMPI_MCA_hwloc_base_binding_policy", "none", NULL, "hwloc_default_binding_policy" },
	/* The kernel's routes do not mention the hosts' interfaces. */
	{ "PRTE_MCA_prtereachable", "^netlink", NULL, "" },
	{ "OMPI_MCA_reachable", "^netlink", NULL, "" },
	/* Debian turns libfabric off in both. PSM needs the real driver of Omni-Path. */
	{ "OMPI_MCA_mtl", "^psm,psm2", NULL, "" },
	{ "OMPI_MCA_btl", "^uct,openib", NULL, "" },
	/* Open MPI otherwise prefers UCX only on Mellanox's cards. */
	{ "OMPI_MCA_pml_ucx_devices", "any", "roce hfi1", "opal_common_ucx_devices" },
	/* UCX needs UD QPs, and prints errors without them. */
	{ "OMPI_MCA_pml", "^ucx", "mana", "" },

	/* MPICH. */
	{ "HYDRA_HOST_FILE", MPICH_HOSTS, NULL, "" },
	{ "HYDRA_LAUNCHER", "rsh", NULL, "BOOTSTRAP" },
	{ "HYDRA_LAUNCHER_EXEC", REMOTE_SHELL, NULL, "BOOTSTRAP_EXEC" },
	{ "MPIR_CVAR_CH4_NETMOD", "ofi", "efa mana", "" },

	/* UCX. A rank that finishes before its peer's last flush would otherwise cost it 10 s. */
	{ "UCX_RC_TIMEOUT", "100ms", "roce hfi1", "" },
	/* UCX 1.13 drops each IPv4 datagram unless wc.sl marks it as Mellanox's cards do. */
	{ "UCX_UD_VERBS_ETH_DGID_CHECK", "n", "roce", "" },

	/* libfabric. MPICH would rank its providers for TCP above those for adapters. */
	{ "FI_PROVIDER", "^sockets", "roce mana hfi1", "" },
	{ "FI_VERBS_INLINE_SIZE", "0", "mana", "" },
};

static bool lists(const char *words, const char *name)
{
	for (struct word rest = word_from(words); rest.start;)
		if (word_is(word_take(&rest, ' '), name))
			return true;
	return false;
}

static bool is_for_run(const struct setting *setting, const struct run_config *config)
{
	for (unsigned i = 0; setting->models && i < config->device_count; i++)
		if (lists(setting->models, config->devices[i].model->name))
			return true;
	return !setting->models;
}

/* Whether one of Open MPI's files in the home directory sets the parameter. */
static bool is_in_user_files(struct word parameter)
{
	static const char *const folders[] = { ".openmpi", ".prte" };
	const char *home = getenv("HOME");
	bool is_found = false;
	char line[PATH_MAX];

	for (size_t i = 0; home && i < ARRAY_SIZE(folders); i++) {
		FILE *file = files_path(line, "%s/%s/mca-params.conf", home, folders[i])
				     ? NULL
				     : fopen(line, "re");

		while (file && fgets(line, sizeof(line), file)) {
			struct word rest = word_from(line);
			struct word name = word_trim(word_take(&rest, '='));

			is_found |= name.length == parameter.length &&
				    memcmp(name.start, parameter.start, name.length) == 0;
		}
		if (file)
			fclose(file);
	}
	return is_found;
}

static bool is_users_parameter(struct word parameter)
{
	static const char *const prefixes[] = { "OMPI_MCA_", "PRTE_MCA_", "HYDRA_" };
	char name[PATH_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (!files_path(name, "%s%.*s", prefixes[i], WORD_ARGS(parameter)) && getenv(name))
			return true;
	return is_in_user_files(parameter);
}

static bool user_has_set(const struct setting *setting)
{
	const char *parameter = strstr(setting->name, "_MCA_");

	for (struct word rest = word_from(setting->synonyms); rest.length;)
		if (is_users_parameter(word_take(&rest, ' ')))
			return true;
	return getenv(setting->name) ||
	       (parameter && is_users_parameter(word_from(parameter + strlen("_MCA_"))));
}

static int write_hosts(const struct run_config *config, const char *name, const char *suffix,
		       char path[PATH_MAX])
{
	int err = files_path(path, "%s/" FABRIC_STATE "/runs/%s/%s", config->fabric.directory,
			     config->fabric.run_name, name);
	FILE *file = err ? NULL : fopen(path, "we");

	if (!file)
		return err ? err : -errno;
	for (unsigned number = 0; number < config->fabric.host_count; number++)
		fprintf(file, HOST_PREFIX "%u%s\n", number, suffix);
	return fclose(file) ? -errno : 0;
}

static int apply(const struct setting *setting, const struct run_config *config,
		 const char *installed)
{
	char path[PATH_MAX];
	int err;

	if (strcmp(setting->value, OPEN_MPI_HOSTS) == 0)
		err = write_hosts(config, "hosts.open-mpi", " slots=1", path);
	else if (strcmp(setting->value, MPICH_HOSTS) == 0)
		err = write_hosts(config, "hosts", "", path);
	else if (strcmp(setting->value, REMOTE_SHELL) == 0)
		err = files_path(path, "%s/remote-shell", installed);
	else
		err = files_path(path, "%s", setting->value);
	return err || setenv(setting->name, path, 1) == 0 ? err : -errno;
}

int launchers_enter_run(const struct run_config *config, const char *installed,
			struct user_error *user_error)
{
	bool is_wanted[ARRAY_SIZE(settings)];
	struct user_error assignments = { "" };
	int err = 0;

	/* Decide on all first, or one of ours would pass for the user's synonym of another. */
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		is_wanted[i] = is_for_run(&settings[i], config) && !user_has_set(&settings[i]);
	for (size_t i = 0; !err && i < ARRAY_SIZE(settings); i++) {
		if (!is_wanted[i])
			continue;
		err = apply(&settings[i], config, installed);
		user_error_append(&assignments, "%s ", settings[i].name);
	}
	if (!err && setenv(SET_VARIABLE, assignments.text, 1))
		err = -errno;
	if (err)
		return refuse_input(user_error, "cannot write the list of hosts in '%s': %s",
				    config->fabric.directory, strerror(-err));
	return 0;
}

void launchers_leave_outer_run(void)
{
	const char *names = getenv(SET_VARIABLE);

	for (size_t i = 0; names && i < ARRAY_SIZE(settings); i++)
		if (lists(names, settings[i].name))
			unsetenv(settings[i].name);
	unsetenv(SET_VARIABLE);
}

void launchers_print_settings(const struct nic_model *model)
{
	if (model)
		printf("\n  Under --hosts, %s also gets:\n", model->name);
	else
		puts("Under --hosts, a run gets each of these variables that you have not set:\n");
	for (const struct setting *setting = settings; setting < settings + ARRAY_SIZE(settings);
	     setting++)
		if (model ? setting->models && lists(setting->models, model->name)
			  : !setting->models)
			printf("%s%s=%s\n", model ? "    " : "  ", setting->name, setting->value);
}
