/* The verbsim command: picks what to do from the first argument. */
#include <errno.h>
#include <stdio.h>

#include "cli/commands.h"
#include "cli/program.h"
#include "cli/quoting.h"
#include "text/word.h"
#include "util/bits.h"

static const char usage[] =
	"verbsim gives unmodified programs an RDMA adapter that is not there.\n"
	"\n"
	"Usage:\n"
	"  verbsim run [OPTION...] -- PROGRAM [ARG...]\n"
	"                       run a program, and its children, on software adapters\n"
	"  verbsim pair [OPTION...] -- SERVER [ARG...] [-- CLIENT [ARG...]]\n"
	"                       run a server, and then its client on a second host\n"
	"  verbsim on HOST COMMAND [ARG...]\n"
	"                       inside a run that has several hosts, use one of them\n"
	"  verbsim hunt [OPTION...] -- PROGRAM [ARG...]\n"
	"                       run a test many times, under what hardware may legally do\n"
	"  verbsim doctor       say what this machine allows, and which programs it has\n"
	"  verbsim devices      list the models, with their keys, profiles and limits\n"
	"  verbsim stats        show a live fabric: its processes, QPs, rates and drops\n"
	"  verbsim demo         move verified bytes over each model, and time them\n"
	"  verbsim fault SPEC   give a fault, such as port=down, to the runs that are live\n"
	"  verbsim --version\n"
	"\n"
	"For example:\n"
	"  verbsim run --device efa -- ibv_devinfo\n"
	"\n"
	"`verbsim COMMAND --help` says more.\n";

static int print_help(char *const *arguments);

static int print_version(char *const *arguments)
{
	(void)arguments;
	puts("verbsim " VERBSIM_VERSION);
	return 0;
}

static const struct command {
	const char *name;
	int (*execute)(char *const *arguments);
} commands[] = {
	{ "run", command_run },       { "pair", command_pair },       { "on", command_on },
	{ "hunt", command_hunt },     { "devices", command_devices }, { "demo", command_demo },
	{ "doctor", command_doctor }, { "stats", command_stats },     { "fault", command_fault },
	{ "--help", print_help },     { "--version", print_version },
};

/* For a command line that lacks its command: repeats it with `run` put in. */
static int suggest_run(const char *first, char *const *rest)
{
	fprintf(stderr, "verbsim: '%s' is not a command (did you mean this?): verbsim run ", first);
	fputs(first[0] == '-' ? "" : "-- ", stderr);
	quoting_write_word(first, stderr);
	for (; *rest; rest++) {
		fputc(' ', stderr);
		quoting_write_word(*rest, stderr);
	}
	fputc('\n', stderr);
	return EXIT_OWN_FAILURE;
}

static int execute(const char *name, char *const *arguments)
{
	struct user_error user_error;
	int row;

	if (asks_for_help(name) || strcmp(name, "help") == 0)
		return print_help(arguments);
	row = word_choose(word_from(name), NAMES_IN(commands, ARRAY_SIZE(commands)), "command",
			  &user_error);
	if (row >= 0)
		return commands[row].execute(arguments);
	if ((name[0] == '-' && arguments[0]) || program_exists(name))
		return suggest_run(name, arguments);
	return fail_with(&user_error);
}

static int print_help(char *const *arguments)
{
	if (arguments[0] && arguments[0][0] != '-')
		return execute(arguments[0], &(char *[]){ arguments[0], "--help", NULL }[1]);
	fputs(usage, stdout);
	return 0;
}

int main(int argc, char **argv)
{
	int status;

	if (argc < 2) {
		fputs(usage, stderr);
		return EXIT_OWN_FAILURE;
	}
	status = execute(argv[1], &argv[2]);
	if (fflush(stdout) || ferror(stdout)) {
		log_warn("cannot write to standard output: %s", strerror(errno));
		return EXIT_OWN_FAILURE;
	}
	return status;
}
