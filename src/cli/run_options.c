#include "cli/run_options.h"

#include <errno.h>
#include <stdio.h>

#include "cli/addresses.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "config/device_faults.h"
#include "config/device_spec.h"
#include "config/hosts.h"
#include "rundir/location.h"
#include "text/values.h"
#include "util/bits.h"
#include "util/clock.h"
#include "util/entropy.h"

#define DEFAULT_HOST "127.0.0.1"
#define LISTEN_LIMIT_NS (15 * NS_PER_S)

enum {
	HELP_WIDTH = 88
};

static int set_device(void *settings, const char *value, struct user_error *user_error)
{
	struct run_options *options = settings;

	if (options->device_spec_count == RUN_DEVICE_LIMIT)
		return refuse_input(user_error,
				    "--device is given more than %d times, which is the limit",
				    RUN_DEVICE_LIMIT);
	options->device_specs[options->device_spec_count++] = value;
	return 0;
}

static int set_verbs(void *settings, const char *value, struct user_error *user_error)
{
	struct run_options *options = settings;
	static const char *const names[] = {
		[VERBS_BUILTIN] = "builtin", [VERBS_SYSTEM] = "system", NULL
	};
	int choice = word_choose(word_from(value), NAMES_OF(names), "--verbs value", user_error);

	if (choice < 0)
		return choice;
	options->verbs = choice;
	return 0;
}

static int set_addr(void *settings, const char *value, struct user_error *user_error)
{
	struct run_options *options = settings;

	options->has_address = true;
	if (host_number(word_from(value)) >= 0)
		return refuse_input(user_error,
				    "--addr sets a new host's address; to run a command on %s of a "
				    "run that has --hosts, use `verbsim on %s COMMAND` inside it",
				    value, value);
	return parse_host(word_from(value), "--addr", &options->host, user_error);
}

static int set_hosts(void *settings, const char *value, struct user_error *user_error)
{
	struct run_options *options = settings;

	return hosts_parse_count(word_from(value), &options->config.fabric.host_count, user_error);
}

static int set_link(void *settings, const char *value, struct user_error *user_error)
{
	struct run_options *options = settings;

	return run_config_set_link(&options->config, word_from(value), user_error);
}

static int set_fault(void *settings, const char *value, struct user_error *user_error)
{
	struct run_options *options = settings;

	if (options->fault_count == RUN_FAULT_LIMIT)
		return refuse_input(user_error,
				    "--fault is given more than %d times, which is the limit",
				    RUN_FAULT_LIMIT);
	return fault_spec_parse(word_from(value), &options->faults[options->fault_count++],
				user_error);
}

static int set_seed(void *settings, const char *value, struct user_error *user_error)
{
	struct run_options *options = settings;

	options->has_seed = true;
	return parse_number(word_from(value), "--seed", &options->config.fabric.seed, user_error);
}

static int set_report(void *settings, const char *value, struct user_error *user_error)
{
	struct run_options *options = settings;

	if (options->report_count == RUN_REPORT_LIMIT)
		return refuse_input(user_error,
				    "--report is given more than %d times, which is the limit",
				    RUN_REPORT_LIMIT);
	options->report_paths[options->report_count++] = value;
	return 0;
}

static int choose_finding(struct run_options *options, struct finding_choices *choices,
			  const char *value, struct user_error *user_error)
{
	struct word function = word_from(value);
	int rule = word_choose_in_any_case(word_trim(word_take(&function, '@')),
					   NAMES_IN(rule_texts, RULE_COUNT), "finding", user_error);

	if (rule < 0)
		return rule;
	if (function.start && !function.length)
		return refuse_input(user_error, "no function follows the @ in '%s'", value);
	if (choices->count == RUN_CHOICE_LIMIT)
		return refuse_input(user_error,
				    "more than %d findings are named, which is the limit",
				    RUN_CHOICE_LIMIT);
	choices->items[choices->count++] = (struct finding_choice){ rule, function.start };
	options->config.is_checked = true;
	return 0;
}

static int set_error(void *settings, const char *value, struct user_error *user_error)
{
	return choose_finding(settings, &((struct run_options *)settings)->errors, value,
			      user_error);
}

static int set_ignore(void *settings, const char *value, struct user_error *user_error)
{
	return choose_finding(settings, &((struct run_options *)settings)->ignored, value,
			      user_error);
}

static int set_timeout(void *settings, const char *value, struct user_error *user_error)
{
	struct run_options *options = settings;

	return parse_duration(word_from(value), "--timeout", &options->time_limit_ns, user_error);
}

static const struct option_row rows[] = {
	{ "--device", "MODEL[,KEY=VALUE...]", "an adapter; repeatable (default: roce)",
	  .set = set_device },
	{ "--hosts", "N", "N hosts, host0 onward, each with those adapters", .set = set_hosts },
	{ "--verbs", "builtin|system", "whose libibverbs runs (default: builtin)",
	  .set = set_verbs },
	{ "--fabric", "NAME|DIR/", "runs on one fabric meet (default: " DEFAULT_FABRIC ")",
	  .offset = offsetof(struct run_options, fabric_name) },
	{ "--addr", "IP", "this host's address (default: " DEFAULT_HOST ")", .set = set_addr },
	{ "--link", "local|udp", "udp reaches other machines (default: local)", .set = set_link },
	{ "--fault", "FAULT[,MODIFIER...]", "something to go wrong; repeatable", .set = set_fault },
	{ "--seed", "N", "make the same random choices of faults again", .set = set_seed },
	{ "--check", "", "explain failures and misuse of verbs, on stderr",
	  .offset = offsetof(struct run_options, config.is_checked) },
	{ "--error", "KIND", "make this finding an error; implies --check", .set = set_error },
	{ "--ignore", "KIND[@FUNCTION]", "drop this finding; implies --check", .set = set_ignore },
	{ "--require-traffic", "", "exit with 66 if no packet crossed an adapter",
	  .offset = offsetof(struct run_options, requires_traffic) },
	{ "--timeout", "TIME", "kill the program then, and exit with 124", .set = set_timeout },
	{ "--quiet", "", "print no summary", .offset = offsetof(struct run_options, is_quiet) },
	{ "--report", "FILE", "write the summary as JSON, or for FILE.xml as JUnit",
	  .set = set_report },
	{ "--trace", "FILE", "write a timeline, for Perfetto",
	  .offset = offsetof(struct run_options, trace_path) },
	{ "--pcap", "FILE", "capture this run's packets, for Wireshark",
	  .offset = offsetof(struct run_options, pcap_path) },
	{ "--stats", "FILE", "at exit, write the run's counters as JSON",
	  .offset = offsetof(struct run_options, stats_path) },
	OPTION_HELP,
	{ 0 },
};

static void list_rows(const struct run_command *command, struct option_row all[OPTION_ROW_LIMIT])
{
	memset(all, 0, OPTION_ROW_LIMIT * sizeof(*all));
	options_join(all, command->rows);
	options_join(all, rows);
}

static void print_finding_kinds(void)
{
	size_t column = HELP_WIDTH;

	fputs("\nFindings, for --error and --ignore:", stdout);
	for (size_t i = 0; i < RULE_COUNT; i++) {
		if (column + strlen(rule_texts[i].name) >= HELP_WIDTH) {
			fputs("\n ", stdout);
			column = 1;
		}
		column += (size_t)printf(" %s", rule_texts[i].name);
	}
	putchar('\n');
}

void run_options_print_help(const struct run_command *command)
{
	struct option_row all[OPTION_ROW_LIMIT];

	list_rows(command, all);
	puts(command->usage);
	options_print(all);
	puts("\nModels (`verbsim devices` has their keys):");
	for (size_t i = 0; nic_models[i]; i++)
		printf("  %-14s%s\n", nic_models[i]->name, nic_models[i]->summary);
	putchar('\n');
	fault_spec_write_help(stdout);
	print_finding_kinds();
	puts("\n"
	     "Environment:\n"
	     "  VERBSIM_LOG=debug      say why each call is refused or packet dropped\n"
	     "  VERBSIM_SINGLE_COPY=0  never read or write another process's memory directly\n"
	     "  VERBSIM_UDP_BUFFER=N   ask for socket buffers of N bytes (default: 4194304)\n"
	     "  VERBSIM_UDP_BATCHING=0 send and read one datagram in each system call\n"
	     "\n"
	     "The exit status is the program's, or 128 plus the signal that ended it. It is 125\n"
	     "if verbsim fails, 126 if PROGRAM cannot be run, and 127 if it is not found.\n"
	     "It is 66 if PROGRAM exits 0, but --check or --require-traffic fails the run, and\n"
	     "124 after --timeout.");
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
	if (options->config.fabric.host_count && !options->has_address &&
	    addresses_claim_subnet(&options->host, user_error))
		return -EINVAL;
	if (!options->device_spec_count)
		options->device_specs[options->device_spec_count++] = nic_models[0]->name;
	for (unsigned i = 0; i < options->device_spec_count; i++) {
		int err = device_spec_add(&options->config, word_from(options->device_specs[i]),
					  &options->host, user_error);

		if (err)
			return err;
	}
	if (addresses_check_hosts(&options->config, user_error))
		return -EINVAL;
	addresses_name_interfaces(&options->config);
	return refuse_shared_addresses(&options->config, user_error);
}

static int refuse_unmatched_faults(const struct run_options *options, struct user_error *user_error)
{
	for (unsigned i = 0; i < options->fault_count; i++)
		if (!fault_spec_find_devices(&options->faults[i], &options->config, user_error))
			return -EINVAL;
	return 0;
}

int run_options_parse(char *const *arguments, const struct run_command *command,
		      struct run_options *options, struct user_error *user_error)
{
	struct fabric_config *fabric = &options->config.fabric;
	struct option_row all[OPTION_ROW_LIMIT];
	int err;

	memset(options, 0, sizeof(*options));
	options->fabric_name = DEFAULT_FABRIC;
	options->listen_limit_ns = LISTEN_LIMIT_NS;
	fabric->host_count = command->least_hosts;
	parse_host(word_from(DEFAULT_HOST), "--addr", &options->host, user_error);
	list_rows(command, all);
	err = options_parse(&arguments, all, options, user_error);
	options->wants_help = err == OPTIONS_WANT_HELP;
	if (err)
		return MIN_OF(err, 0);
	if (fabric->host_count < command->least_hosts)
		return refuse_input(user_error, "--hosts is %u, but this command needs at least %u",
				    fabric->host_count, command->least_hosts);
	options->program = arguments;
	fabric->capture_id = options->pcap_path ? entropy_draw() | 1 : 0;
	fabric->is_traced = options->trace_path;
	options->config.has_call_faults = run_config_has_checker(&options->config);
	for (unsigned i = 0; i < options->fault_count; i++)
		options->config.has_call_faults |= fault_spec_needs_wrappers(&options->faults[i]);
	err = make_devices(options, user_error);
	if (!err)
		err = refuse_unmatched_faults(options, user_error);
	if (!err && !arguments[0] && command->least_hosts)
		return refuse_input(user_error,
				    "no server to run; try: verbsim pair -- ib_write_bw");
	if (!err && !arguments[0])
		return refuse_input(
			user_error,
			"no program to run; try: verbsim run --device %s -- ibv_devinfo",
			options->device_specs[0]);
	return err;
}
