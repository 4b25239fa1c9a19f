#include "cli/options.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "text/word.h"

static const struct word_hint hints[] = {
	{ "--verbose -v --debug --log", "VERBSIM_LOG=debug says why each call is refused, and "
					"`verbsim run --check` explains more" },
	{ "--nodes -n -np -N", "`verbsim run --hosts N` simulates N hosts" },
	{ "-d --adapter --model --nic", "`verbsim run --device MODEL` chooses the adapter" },
	{ 0 },
};

static int choose(struct word name, const struct option_row *rows, struct user_error *user_error)
{
	int index = word_choose(name, NAMES_IN(rows, OPTION_ROW_LIMIT), "option", user_error);

	if (index < 0)
		word_refuse_with_hint(name, hints, "option", user_error);
	return index;
}

/* Handles `given`, the argument that getopt_long() has just read. Abbreviations are refused. */
static int take(const struct option_row *rows, const char *given, void *settings,
		struct user_error *user_error)
{
	struct word joined = word_from(given);
	int index = choose(word_take(&joined, '='), rows, user_error);
	const struct option_row *row = &rows[index < 0 ? 0 : index];

	if (index < 0)
		return index;
	if (!row->value_name[0] && joined.start)
		return refuse_input(user_error, "%s takes no value", row->name);
	if (row->value_name[0] &&
	    (!optarg || !optarg[0] || (!joined.start && strncmp(optarg, "--", 2) == 0)))
		return refuse_input(user_error, "%s needs a value: %s %s", row->name, row->name,
				    row->value_name);
	if (strcmp(row->value_name, "FILE") == 0 && strcmp(optarg, "-") == 0)
		return refuse_input(
			user_error,
			"%s cannot write to '-', since standard output is the program's; "
			"name a file, or './-' for one with that name",
			row->name);
	if (strcmp(row->name, "--help") == 0)
		return OPTIONS_WANT_HELP;
	if (row->set)
		return row->set(settings, optarg, user_error);
	if (row->value_name[0])
		*(const char **)((char *)settings + row->offset) = optarg;
	else
		*((bool *)settings + row->offset) = true;
	return 0;
}

int options_parse(char *const **arguments, const struct option_row *rows, void *settings,
		  struct user_error *user_error)
{
	struct option options[OPTION_ROW_LIMIT + 1] = { 0 };
	char *const *argv = *arguments - 1;
	int result = 0;
	int argc = 1;

	for (size_t i = 0; rows[i].name; i++)
		options[i] =
			(struct option){ rows[i].name + 2, rows[i].value_name[0] != '\0', NULL, 0 };
	while (argv[argc])
		argc++;
	optind = 0;
	for (int next = 1, code;
	     !result && (code = getopt_long(argc, argv, "+:h", options, NULL)) != -1; next = optind)
		result = code == 'h' ? OPTIONS_WANT_HELP
				     : take(rows, argv[next], settings, user_error);
	*arguments = argv + optind;
	return result;
}

void options_join(struct option_row all[OPTION_ROW_LIMIT], const struct option_row *rows)
{
	while (all->name)
		all++;
	while (rows && rows->name)
		*all++ = *rows++;
}

void options_print(const struct option_row *rows)
{
	puts("Options:");
	for (; rows->name; rows++)
		printf("  %s %-*s%s\n", rows->name, 30 - (int)strlen(rows->name), rows->value_name,
		       rows->help);
}
