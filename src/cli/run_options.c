#include "cli/run_options.h"

#include <errno.h>
#include <stdio.h>

#include "cli/commands.h"
#include "config/device_spec.h"
#include "config/fault_binding.h"
#include "config/values.h"
#include "rundir/location.h"
#include "util/bits.h"
#include "util/entropy.h"

#define DEFAULT_HOST "127.0.0.1"

static int set_device(struct run_options *options, const char *value, struct user_error *user_error)
{
	if (options->device_spec_count == RUN_DEVICE_LIMIT)
		return refuse_input(user_error,
				    "--device is given more than %d times, which is the limit",
				    RUN_DEVICE_LIMIT);
	options->device_specs[options->device_spec_count++] = value;
	return 0;
}

static int set_verbs(struct run_options *options, const char *value, struct user_error *user_error)
{
	static const char *const names[] = {
		[VERBS_BUILTIN] = "builtin", [VERBS_SYSTEM] = "system", NULL
	};
	int choice = word_choose(word_from(value), NAMES_OF(names), "--verbs value", user_error);

	if (choice < 0)
		return choice;
	options->verbs = choice;
	return 0;
}

static int set_fabric(struct run_options *options, const char *value, struct user_error *user_error)
{
	(void)user_error;
	options->fabric_name = value;
	return 0;
}

static int set_addr(struct run_options *options, const char *value, struct user_error *user_error)
{
	return parse_host(word_from(value), "--addr", &options->host, user_error);
}

static int set_link(struct run_options *options, const char *value, struct user_error *user_error)
{
	return run_config_set_link(&options->config, word_from(value), user_error);
}

static int set_fault(struct run_options *options, const char *value, struct user_error *user_error)
{
	if (options->fault_count == RUN_FAULT_LIMIT)
		return refuse_input(user_error,
				    "--fault is given more than %d times, which is the limit",
				    RUN_FAULT_LIMIT);
	return fault_spec_parse(word_from(value), &options->faults[options->fault_count++],
				user_error);
}

static int set_seed(struct run_options *options, const char *value, struct user_error *user_error)
{
	options->has_seed = true;
	return parse_number(word_from(value), "--seed", &options->config.fabric.seed, user_error);
}

static int set_stats(struct run_options *options, const char *value, struct user_error *user_error)
{
	(void)user_error;
	options->stats_path = value;
	return 0;
}

static int set_pcap(struct run_options *options, const char *value, struct user_error *user_error)
{
	(void)user_error;
	options->pcap_path = value;
	options->config.fabric.capture_id = entropy_draw() | 1;
	return 0;
}

static int set_check(struct run_options *options, const char *value, struct user_error *user_error)
{
	(void)value;
	(void)user_error;
	options->config.is_checked = true;
	return 0;
}

static const struct option_row {
	const char *name;
	const char *value_name; /* empty if it takes no value */
	int (*set)(struct run_options *options, const char *value, struct user_error *user_error);
	const char *help;
} rows[] = {
	{ "--device", "MODEL[,KEY=VALUE...]", set_device, "an adapter; required and repeatable" },
	{ "--verbs", "builtin|system", set_verbs, "whose libibverbs runs (default: builtin)" },
	{ "--fabric", "NAME|DIR/", set_fabric,
	  "runs on one fabric meet (default: " DEFAULT_FABRIC ")" },
	{ "--addr", "IP", set_addr, "this host's address (default: " DEFAULT_HOST ")" },
	{ "--link", "local|udp", set_link, "udp reaches other machines (default: local)" },
	{ "--fault", "FAULT[,MODIFIER...]", set_fault, "something to go wrong; repeatable" },
	{ "--seed", "N", set_seed, "make the same random choices of faults again" },
	{ "--check", "", set_check, "explain failures and misuse of verbs, on stderr" },
	{ "--pcap", "FILE", set_pcap, "capture this run's packets, for Wireshark" },
	{ "--stats", "FILE", set_stats, "at exit, write the run's counters as JSON" },
	{ "--help", "", NULL, "print this" },
};

void run_options_print_help(void)
{
	puts("Usage: verbsim run --device MODEL [OPTION...] -- PROGRAM [ARG...]\n"
	     "\n"
	     "Runs PROGRAM, and its children, with software adapters in place of the machine's.\n"
	     "\n"
	     "Options:");
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		printf("  %s %-*s%s\n", rows[i].name, 30 - (int)strlen(rows[i].name),
		       rows[i].value_name, rows[i].help);
	puts("\nModels (`verbsim devices` has their keys):");
	for (size_t i = 0; nic_models[i]; i++)
		printf("  %-14s%s\n", nic_models[i]->name, nic_models[i]->summary);
	putchar('\n');
	fault_spec_write_help(stdout);
	puts("\n"
	     "Environment:\n"
	     "  VERBSIM_LOG=debug      say why each call is refused or packet dropped\n"
	     "  VERBSIM_SINGLE_COPY=0  never read or write another process's memory directly\n"
	     "  VERBSIM_UDP_BUFFER=N   ask for socket buffers of N bytes (default: 4194304)\n"
	     "  VERBSIM_UDP_BATCHING=0 send and read one datagram in each system call\n"
	     "\n"
	     "The exit status is the program's, or 128 plus the signal that ended it. It is 125\n"
	     "if verbsim fails, 126 if PROGRAM cannot be run, and 127 if it is not found.\n"
	     "With --check it is 66 if PROGRAM exits 0, but the run met an error.");
}

/* Takes `--name value` or `--name=value`, and returns how many arguments that was. */
static int take_option(char *const *arguments, struct run_options *options,
		       struct user_error *user_error)
{
	struct word rest = word_from(arguments[0]);
	struct word name = word_take(&rest, '=');
	const char *value = rest.start ? rest.start : arguments[1];
	int row;
	int err;

	row = word_choose(name, NAMES_IN(rows, ARRAY_SIZE(rows)), "option", user_error);
	if (row < 0)
		return row;
	if (!rows[row].value_name[0] && rest.start)
		return refuse_input(user_error, "%s takes no value", rows[row].name);
	if (!rows[row].value_name[0])
		return rows[row].set(options, NULL, user_error) < 0 ? -EINVAL : 1;
	if (!value || !value[0] || (!rest.start && strncmp(value, "--", 2) == 0))
		return refuse_input(user_error, "%s needs a value: %s %s", rows[row].name,
				    rows[row].name, rows[row].value_name);
	err = rows[row].set(options, value, user_error);
	if (err < 0)
		return err;
	return rest.start ? 1 : 2;
}

static int refuse_shared_addresses(const struct run_config *config, struct user_error *user_error)
{
	struct nic_identity identities[RUN_DEVICE_LIMIT] = { 0 };

	for (unsigned i = 0; i < config->device_count; i++) {
		const struct nic_config *device = &config->devices[i];

		device->model->identify(device, &identities[i]);
		for (unsigned earlier = 0; earlier < i; earlier++)
			if (fabric_address_equal(&identities[earlier].address,
						 &identities[i].address))
				return refuse_input(
					user_error,
					"%s and %s would have the same address; give one of "
					"them another addr=IP",
					config->devices[earlier].name, device->name);
	}
	return 0;
}

static int make_devices(struct run_options *options, struct user_error *user_error)
{
	if (!options->device_spec_count) {
		refuse_input(user_error, "--device MODEL is required; the models are: ");
		for (size_t i = 0; nic_models[i]; i++)
			user_error_append(user_error, "%s%s", i ? ", " : "", nic_models[i]->name);
		return -EINVAL;
	}
	for (unsigned i = 0; i < options->device_spec_count; i++) {
		int err = device_spec_add(&options->config, word_from(options->device_specs[i]),
					  &options->host, user_error);

		if (err)
			return err;
	}
	return refuse_shared_addresses(&options->config, user_error);
}

static int refuse_stray_faults(const struct run_options *options, struct user_error *user_error)
{
	for (unsigned i = 0; i < options->fault_count; i++)
		if (!fault_spec_find_devices(&options->faults[i], &options->config, NULL,
					     user_error))
			return -EINVAL;
	return 0;
}

int run_options_parse(char *const *arguments, struct run_options *options,
		      struct user_error *user_error)
{
	int err;

	memset(options, 0, sizeof(*options));
	options->fabric_name = DEFAULT_FABRIC;
	set_addr(options, DEFAULT_HOST, user_error);
	while (arguments[0] && arguments[0][0] == '-') {
		int taken;

		if (strcmp(arguments[0], "--") == 0) {
			arguments++;
			break;
		}
		options->wants_help = asks_for_help(arguments[0]);
		if (options->wants_help)
			return 0;
		taken = take_option(arguments, options, user_error);
		if (taken < 0)
			return taken;
		arguments += taken;
	}
	options->program = arguments;
	err = make_devices(options, user_error);
	if (!err)
		err = refuse_stray_faults(options, user_error);
	if (!err && !arguments[0])
		return refuse_input(
			user_error,
			"no program to run; try: verbsim run --device %s -- ibv_devinfo",
			options->device_specs[0]);
	return err;
}
