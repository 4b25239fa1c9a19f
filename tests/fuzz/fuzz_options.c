/* The arguments of `verbsim run`. They are only parsed: no path is opened, and no address used. */
#include "cli/run_options.h"
#include "fuzz/input.h"
#include "fuzz/text.h"
#include "support/suite.h"

enum {
	ARGUMENT_LIMIT = 4 * RUN_FAULT_LIMIT
};

static char *pick_word(void)
{
	static const char *const words[] = { "udp", "system", "local", "builtin", "a b/", "--" };

	return fuzz_text("%s", FUZZ_PICK(words));
}

static const struct {
	const char *name;
	char *(*make_value)(void);
} options[] = {
	{ "--device", fuzz_device_spec }, { "--device", fuzz_device_spec },
	{ "--fault", fuzz_fault_spec },   { "--fault", fuzz_fault_spec },
	{ "--fault", fuzz_fault_spec },   { "--addr", fuzz_host },
	{ "--hosts", fuzz_number },       { "--seed", fuzz_number },
	{ "--link", pick_word },          { "--verbs", pick_word },
	{ "--fabric", pick_word },        { "--pcap", pick_word },
	{ "--stats", pick_word },         { "--check", NULL },
};

static void make_arguments(char **arguments)
{
	size_t count = 0;
	size_t row = fuzz_one_in(8) ? fuzz_below(ARRAY_SIZE(options)) : 0;

	do {
		char *name = fuzz_text("%s", options[row].name);
		char *value = options[row].make_value ? options[row].make_value() : NULL;

		if (value && fuzz_one_in(2)) {
			name = fuzz_text("%s=%s", name, value);
			value = NULL;
		}
		/* Enough times, now and then, to pass a limit. */
		for (unsigned times = fuzz_one_in(32) ? fuzz_below(RUN_FAULT_LIMIT + 8) : 1;
		     times && count < ARGUMENT_LIMIT; times--) {
			arguments[count++] = name;
			if (value)
				arguments[count++] = value;
		}
		row = fuzz_below(ARRAY_SIZE(options));
	} while (fuzz_below(4));
	if (!fuzz_one_in(4))
		arguments[count++] = fuzz_one_in(16) ? "--help" : "--";
	if (!fuzz_one_in(16))
		arguments[count++] = "program";
	arguments[count] = NULL;
}

void fuzz_target(void)
{
	static struct run_options parsed;
	char *arguments[ARGUMENT_LIMIT + 5] = { "run" };
	struct user_error user_error = { "" };
	int err;

	make_arguments(&arguments[1]);
	err = run_options_parse(&arguments[1], &(struct run_command){ 0 }, &parsed, &user_error);
	if (err)
		assert_refuses_input(err, &user_error);
	if (err || parsed.wants_help)
		return;
	assert_non_null(parsed.program[0]);
	for (unsigned i = 0; i < parsed.fault_count; i++)
		fault_spec_is_random(&parsed.faults[i]);
	snprintf(parsed.config.fabric.directory, PATH_MAX / 2, "/%s", parsed.fabric_name);
	strcpy(parsed.config.fabric.run_name, "run");
	assert_run_survives_encoding(&parsed.config);
}
