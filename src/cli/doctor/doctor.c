/* `verbsim doctor`: what this machine allows, and which of its RDMA programs can use which adapter.
 */
#include <stdio.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/doctor/machine.h"
#include "cli/installation.h"
#include "cli/options.h"
#include "cli/program.h"
#include "nic/core/model.h"

/* The shell commands below find verbsim and the model in these variables. */
#define ON_MODEL "timeout 20 \"$VERBSIM\" run --quiet --hosts 1 --device \"$MODEL\" "
#define HAS_PROVIDER_FOR_MODEL                                                                     \
	"case $MODEL in efa | mana) pattern=ofi ;; *) pattern='ofi|ucx' ;; esac; "

enum {
	LINE_SIZE = 256
};

static const struct software {
	const char *name;
	const char *program; /* by which it is found, in PATH */
	const char *package; /* Debian's */
	const char *version; /* prints it, or nothing if the program is of some other software */
	const char *probe;   /* succeeds if it can use the model */
	const char *example;
} all_software[] = {
	{ "perftest", "ib_write_bw", "perftest",
	  "ib_write_bw --version | sed -n 's/^Version: *//p'", "true",
	  "verbsim pair -- ib_write_bw" },
	{ "rdma-core", "ibv_devinfo", "ibverbs-utils",
	  "basename \"$(readlink -f \"$(ldd \"$(command -v ibv_devinfo)\" | "
	  "awk '$1 ~ /^libibverbs/ { print $3 }')\")\" | cut -d . -f 5",
	  /* MANA's provider is listed from release 44, but has RC QPs only from 53. */
	  "{ [ $MODEL != mana ] || [ \"$VERSION\" -ge 53 ]; } && " ON_MODEL
	  "--verbs system -- ibv_devinfo",
	  "verbsim pair -- ibv_rc_pingpong -g 1" },
	{ "libfabric", "fi_info", "libfabric-bin", "fi_info --version | sed -n 's/^libfabric: //p'",
	  "[ $MODEL = efa ] && provider=efa || provider=verbs; " ON_MODEL "-- fi_info -p $provider",
	  "verbsim pair -- fi_pingpong -p verbs -e msg" },
	{ "UCX", "ucx_info", "ucx-utils",
	  "ucx_info -v | sed -nE 's/.*(Library version: |UCT version=)([0-9.]+).*/\\2/p'",
	  /* UCX connects RC QPs through UD ones, which MANA lacks. */
	  "[ $MODEL != mana ] && " ON_MODEL "-- ucx_info -d | grep -E 'Transport: (rc_verbs|srd)'",
	  "verbsim pair -- ucx_perftest -t tag_lat" },
	{ "Open MPI", "ompi_info", "openmpi-bin", "ompi_info --version | sed -n 's/^Open MPI v//p'",
	  HAS_PROVIDER_FOR_MODEL "ompi_info | grep -E \"MCA (pml|mtl): ($pattern)\"",
	  "verbsim run --hosts 4 -- mpirun -n 4 hostname" },
	{ "MPICH", "mpichversion", "mpich",
	  "mpichversion | sed -n 's/^MPICH Version:[[:space:]]*//p'",
	  HAS_PROVIDER_FOR_MODEL "mpichversion | grep -E \"^MPICH Device:.*($pattern)\"",
	  "verbsim run --hosts 4 -- mpiexec -n 4 hostname" },
};

/* Gives the command's first line, and returns whether it succeeded. */
static bool ask_shell(const char *command, char line[LINE_SIZE])
{
	char *quiet;
	FILE *answer;

	line[0] = '\0';
	if (asprintf(&quiet, "exec 2>/dev/null </dev/null; %s", command) < 0)
		return false;
	answer = popen(quiet, "re"); /* NOLINT(cert-env33-c): the commands are constants */
	free(quiet);
	if (!answer)
		return false;
	if (fgets(line, LINE_SIZE, answer))
		line[strcspn(line, "\n")] = '\0';
	while (fgetc(answer) != EOF)
		continue;
	return pclose(answer) == 0;
}

static void print_models(const struct software *software)
{
	char unused[LINE_SIZE];
	unsigned count = 0;

	for (size_t i = 0; nic_models[i]; i++) {
		setenv("MODEL", nic_models[i]->name, 1);
		if (ask_shell(software->probe, unused))
			printf("%s%s", count++ ? ", " : "can use ", nic_models[i]->name);
	}
	puts(count ? "" : "can use no adapter");
}

/* Returns whether the machine has it. */
static bool print_software(const struct software *software)
{
	char version[LINE_SIZE];

	printf("  %-16s", software->name);
	if (!program_exists(software->program)) {
		printf("no %s in PATH; Debian's package is %s\n", software->program,
		       software->package);
		return false;
	}
	ask_shell(software->version, version);
	setenv("VERSION", version, 1);
	printf("%-10s ", version[0] ? version : "?");
	fflush(stdout);
	print_models(software);
	printf("  %-16sTry: %s\n", "", software->example);
	return true;
}

int command_doctor(char *const *arguments)
{
	static const struct option_row rows[] = { OPTION_HELP, { 0 } };
	struct user_error user_error;
	char directory[PATH_MAX];
	char command[PATH_MAX];
	int err = options_parse(&arguments, rows, NULL, &user_error);
	bool has_any = false;

	if (err == OPTIONS_WANT_HELP) {
		puts("Usage: verbsim doctor\n"
		     "\n"
		     "Says what this machine allows, which RDMA programs it has, which adapters "
		     "each of\n"
		     "them can use, and a command to try.");
		return 0;
	}
	if (!err && arguments[0])
		err = refuse_input(&user_error, "unexpected argument '%s'; doctor takes none",
				   arguments[0]);
	if (err || installation_directory(directory, &user_error) ||
	    installation_file(directory, "../../bin/verbsim", command, &user_error))
		return fail_with(&user_error);
	setenv("VERBSIM", command, 1);
	doctor_print_machine();
	puts("\nPrograms:");
	for (size_t i = 0; i < ARRAY_SIZE(all_software); i++)
		has_any |= print_software(&all_software[i]);
	puts(has_any ? "\nrdma-core's row is for --verbs system. By default verbsim brings its "
		       "own\n"
		       "providers, with which a verbs program can use every adapter."
		     : "\nThis needs none of them. Try: verbsim demo");
	return 0;
}
