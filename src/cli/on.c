/* `verbsim on`: becomes a command on one of a run's hosts. */
#include <errno.h>
#include <stdlib.h>

#include "cli/children.h"
#include "cli/commands.h"
#include "cli/environment.h"
#include "cli/program.h"
#include "config/hosts.h"

#define SHELL_SYNTAX " \t\n\"'=;|&<>$`()"

static const char usage[] =
	"Usage: verbsim on HOST [--] COMMAND [ARG...]\n"
	"\n"
	"Inside a run that has --hosts, runs COMMAND on one of them, given by name or address.\n"
	"\n"
	"Without --, a COMMAND that names no program and has shell syntax, such as spaces or\n"
	"quotes, is joined with its arguments and given to a shell, as ssh would do.\n";

static int find_run(struct run_config *config, struct user_error *user_error)
{
	const char *settings = getenv(RUN_CONFIG_VARIABLE);

	if (settings && run_config_decode(settings, config, user_error))
		return -EINVAL;
	if (!settings || !config->fabric.host_count)
		return refuse_input(user_error,
				    "`verbsim on` works only inside a run that has --hosts; try: "
				    "verbsim run --hosts 2 -- verbsim on host1 hostname");
	return 0;
}

/* Returns the host's number, or -EINVAL with a user_error. */
static int find_host(const char *name, const struct run_config *config,
		     struct user_error *user_error)
{
	struct named_host host;
	int number = -1;

	if (!parse_named_host(word_from(name), "host", &host, user_error))
		number = host.number < 0 ? hosts_find(config, &host.address) : host.number;
	if (number < 0 || (unsigned)number >= config->fabric.host_count)
		return refuse_input(user_error,
				    "there is no host '%.100s'; the run has host0 to host%u", name,
				    config->fabric.host_count - 1);
	return number;
}

static int exec_in_shell(char *const *words)
{
	char *line = NULL;
	size_t length;
	FILE *out = open_memstream(&line, &length);

	for (size_t i = 0; out && words[i]; i++)
		fprintf(out, "%s%s", i ? " " : "", words[i]);
	if (out && fclose(out) == 0)
		children_exec((char *[]){ "/bin/sh", "-c", line, NULL });
	log_warn("out of memory");
	free(line);
	return EXIT_OWN_FAILURE;
}

int command_on(char *const *arguments)
{
	static struct run_config config;
	struct user_error user_error;
	char *const *program;
	bool is_exact;
	int status;
	int number;

	if (asks_for_help(arguments[0])) {
		fputs(usage, stdout);
		return 0;
	}
	is_exact = arguments[0] && arguments[1] && strcmp(arguments[1], "--") == 0;
	program = arguments[0] ? &arguments[1 + is_exact] : arguments;
	if (!program[0]) {
		log_warn("a host and a command are needed, as in: verbsim on host1 hostname");
		return EXIT_OWN_FAILURE;
	}
	if (find_run(&config, &user_error) ||
	    (number = find_host(arguments[0], &config, &user_error)) < 0 ||
	    environment_enter_host(&config, (unsigned)number, &user_error))
		return fail_with(&user_error);
	if (!is_exact && !program_exists(program[0]) &&
	    (!program[0][0] || strpbrk(program[0], SHELL_SYNTAX)))
		return exec_in_shell(program);
	status = program_check(program[0], &user_error);
	if (!status)
		children_exec(program);
	log_warn("%s", user_error.text);
	return status;
}
