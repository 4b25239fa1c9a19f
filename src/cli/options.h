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
	/*
	 * Used if set() is NULL: the offset in the settings of a string pointer that receives the
	 * value, or of a bool that is set to true if the option takes no value.
	 */
	size_t offset;
};

#define OPTION_HELP                                                                                \
	{                                                                                          \
		.name = "--help", .value_name = "", .help = "print this"                           \
	}

/*
 * Reads options up to the first non-option, or past `--`, and leaves `*arguments` there. Returns 0;
 * OPTIONS_WANT_HELP on meeting --help or -h; or -EINVAL with a user_error. `(*arguments)[-1]` must
 * exist, since getopt_long() takes it as argv[0].
 */
int options_parse(char *const **arguments, const struct option_row *rows, void *settings,
		  struct user_error *user_error);

/* Appends `rows`, which may be NULL, to a table whose unused rows are zero. */
void options_join(struct option_row all[OPTION_ROW_LIMIT], const struct option_row *rows);

void options_print(const struct option_row *rows);
