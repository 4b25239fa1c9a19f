/* Reading a command's options with getopt_long(), with verbsim's own messages for mistakes. */
#pragma once

#include <stddef.h>

#include "util/user_error.h"

enum {
	OPTION_ROW_LIMIT = 32,
	OPTIONS_WANT_HELP = 1,
};

struct option_row {
	const char *name;       /* with its two dashes. A NULL name ends the table */
	const char *value_name; /* empty if it takes no value */
	const char *help;
	/* Returns 0, or -EINVAL with a user_error. */
	int (*set)(void *settings, const char *value, struct user_error *user_error);
	/* Without set(): where in the settings the value is kept as it is, or a bool is made true.
	 */
	size_t offset;
};

#define OPTION_HELP                                                                                \
	{                                                                                          \
		.name = "--help", .value_name = "", .help = "print this"                           \
	}

/*
 * Reads options up to the first other argument, or past `--`, and leaves `*arguments` there.
 * Returns 0; OPTIONS_WANT_HELP on meeting --help or -h; or -EINVAL with a user_error. As in argv,
 * something must come before the first argument.
 */
int options_parse(char *const **arguments, const struct option_row *rows, void *settings,
		  struct user_error *user_error);

void options_print(const struct option_row *rows);
