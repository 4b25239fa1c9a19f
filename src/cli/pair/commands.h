/* The two commands of `verbsim pair`. */
#pragma once

#include "cli/run_options.h"

struct pair_commands {
	char **server; /* each ends with NULL, and lasts as long as the process */
	char **client;
};

extern const struct run_command pair_command;

/* Splits options->program, and puts in the server's address. Returns 0, or an exit status. */
int pair_commands_make(const struct run_options *options, struct pair_commands *commands);
