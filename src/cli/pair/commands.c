#include "cli/pair/commands.h"

#include <stdlib.h>

#include "cli/commands.h"
#include "cli/program.h"
#include "text/values.h"

#define PLACEHOLDER "{server}"

static int set_listen_limit(void *settings, const char *value, struct user_error *user_error)
{
	struct run_options *options = settings;

	return parse_duration(word_from(value), "--listen-timeout", &options->listen_limit_ns,
			      user_error);
}

const struct run_command pair_command = {
	.usage = "Usage: verbsim pair [OPTION...] -- SERVER [ARG...] [-- CLIENT [ARG...]]\n"
		 "\n"
		 "Runs SERVER on host0, waits until it listens by TCP or rdma_cm, and runs CLIENT "
		 "on\n"
		 "host1. " PLACEHOLDER
		 " in either command is the server's address. Without CLIENT, the\n"
		 "client is SERVER with that address appended. The first status that is not 0 "
		 "counts.\n",
	.rows =
		(const struct option_row[]){
			{ "--listen-timeout", "TIME", "for the server to listen (default: 15s)",
			  .set = set_listen_limit },
			{ 0 },
		},
	.least_hosts = 2,
};

/* NULL without memory. */
static char *substitute(const char *word, const char *address)
{
	char *result = NULL;
	const char *place;
	size_t length;
	FILE *out = open_memstream(&result, &length);

	if (!out)
		return NULL;
	for (; (place = strstr(word, PLACEHOLDER)); word = place + strlen(PLACEHOLDER))
		fprintf(out, "%.*s%s", (int)(place - word), word, address);
	fputs(word, out);
	fclose(out);
	return result;
}

static int make(char *const *words, size_t count, bool appends_address, const char *address,
		char ***command)
{
	struct user_error user_error;
	bool has_memory;
	int status;

	*command = calloc(count + 2, sizeof(**command));
	has_memory = *command;
	for (size_t i = 0; has_memory && i < count + appends_address; i++)
		has_memory = ((*command)[i] = substitute(i < count ? words[i] : address, address));
	if (!has_memory) {
		log_warn("out of memory");
		return EXIT_OWN_FAILURE;
	}
	status = program_check((*command)[0], &user_error);
	if (status)
		log_warn("%s", user_error.text);
	return status;
}

int pair_commands_make(const struct run_options *options, struct pair_commands *commands)
{
	char *const *server = options->program;
	char address[VALUE_TEXT_SIZE];
	size_t server_count = 0;
	size_t client_count = 0;
	char *const *client;
	int status;

	while (server[server_count] && strcmp(server[server_count], "--") != 0)
		server_count++;
	client = server[server_count] ? &server[server_count + 1] : server;
	while (client[client_count])
		client_count++;
	if (!server_count || !client_count) {
		log_warn("no %s follows the --; try: verbsim pair -- rping -s -C 3 -- rping -c -C "
			 "3 -a " PLACEHOLDER,
			 server_count ? "client" : "server");
		return EXIT_OWN_FAILURE;
	}
	format_host(&options->config.devices[0].host, address);
	status = make(server, server_count, false, address, &commands->server);
	return status ? status
		      : make(client, client_count, client == server, address, &commands->client);
}
