/* `verbsim fault`: gives faults to the runs that are live on a fabric. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "cli/commands.h"
#include "cli/options.h"
#include "cli/run_options.h"
#include "config/device_faults.h"
#include "fault/journal.h"
#include "rundir/layout.h"
#include "rundir/location.h"
#include "text/values.h"
#include "util/bits.h"
#include "util/clock.h"
#include "util/files.h"

#define WAIT_LIMIT_NS (2 * NS_PER_S)

struct command {
	const char *fabric_name;
	bool has_host;
	struct in6_addr host;
	unsigned spec_count;
	struct fault_spec specs[RUN_FAULT_LIMIT];
	struct fabric_config place; /* of the run being visited */

	/* State of one pass over the live runs: see visit_runs(). */
	int (*serve)(struct command *command, const struct run_config *run);
	unsigned live_runs;
	unsigned wanted_spec;
	struct user_error user_error;
};

static int set_addr(void *settings, const char *value, struct user_error *user_error)
{
	struct command *command = settings;

	command->has_host = true;
	return parse_host(word_from(value), "--addr", &command->host, user_error);
}

static const struct option_row rows[] = {
	{ "--fabric", "NAME|DIR/", "as for `verbsim run` (default: " DEFAULT_FABRIC ")",
	  .offset = offsetof(struct command, fabric_name) },
	{ "--addr", "IP", "only this host's adapters", .set = set_addr },
	OPTION_HELP,
	{ 0 },
};

static void print_help(void)
{
	puts("Usage: verbsim fault [--fabric NAME] [--addr IP] SPEC...\n"
	     "\n"
	     "Gives faults to the runs that are live on a fabric, as their own --fault would "
	     "have,\n"
	     "and returns once their processes have acted. For example: verbsim fault port=down\n");
	options_print(rows);
	putchar('\n');
	fault_spec_write_help(stdout);
}

static int take_spec(const char *text, struct command *command)
{
	if (command->spec_count == RUN_FAULT_LIMIT)
		return refuse_input(&command->user_error,
				    "more than %d faults are given, which is the limit",
				    RUN_FAULT_LIMIT);
	return fault_spec_parse(word_from(text), &command->specs[command->spec_count++],
				&command->user_error);
}

static int report_no_run(struct command *command)
{
	return refuse_input(
		&command->user_error,
		"no run is live on the fabric '%s'; name theirs with --fabric, or start one "
		"with `verbsim run --fault`",
		command->fabric_name);
}

static int parse(char *const *arguments, struct command *command)
{
	int err;

	while (arguments[0]) {
		err = options_parse(&arguments, rows, command, &command->user_error);
		if (!err && arguments[0])
			err = take_spec(*arguments++, command);
		if (err)
			return err;
	}
	if (!command->spec_count)
		return refuse_input(&command->user_error,
				    "no fault is given; try: verbsim fault port=down");
	err = location_find_fabric(command->fabric_name, command->place.directory,
				   &command->user_error);
	if (!err)
		err = layout_check(command->place.directory, &command->user_error);
	return err == -ENOENT ? report_no_run(command) : err;
}

static int visit_run(int runs, const char *name, void *context)
{
	static struct run_config run;
	struct command *command = context;

	(void)runs;
	if (snprintf(command->place.run_name, sizeof(command->place.run_name), "%s", name) >=
		    (int)sizeof(command->place.run_name) ||
	    device_faults_find_run(&command->place, &run))
		return 0;
	command->live_runs++;
	return command->serve(command, &run);
}

/* Calls `serve` for each live run until one call returns nonzero. Returns that result, or 0. */
static int visit_runs(struct command *command,
		      int (*serve)(struct command *, const struct run_config *))
{
	char path[PATH_MAX];

	command->serve = serve;
	command->live_runs = 0;
	files_path(path, "%s/" FABRIC_STATE "/runs", command->place.directory);
	return files_visit(AT_FDCWD, path, visit_run, command);
}

static uint32_t devices_for(struct command *command, unsigned spec, const struct run_config *run)
{
	return fault_spec_find_devices(&command->specs[spec], run,
				       command->has_host ? &command->host : NULL,
				       &command->user_error);
}

static int takes_wanted_spec(struct command *command, const struct run_config *run)
{
	return devices_for(command, command->wanted_spec, run) != 0;
}

/* Runs before any fault is injected, so that a mistake in one spec changes nothing. */
static int check_each_spec_applies(struct command *command)
{
	for (command->wanted_spec = 0; command->wanted_spec < command->spec_count;
	     command->wanted_spec++) {
		if (visit_runs(command, takes_wanted_spec) <= 0)
			return command->live_runs ? -EINVAL : report_no_run(command);
	}
	return 0;
}

static int give_specs(struct command *command, const struct run_config *run)
{
	uint64_t now_ns = clock_now_ns();
	bool is_random = false;
	int err = 0;

	for (unsigned i = 0; !err && i < command->spec_count; i++) {
		uint32_t devices = devices_for(command, i, run);

		if (!devices)
			continue;
		err = fault_journal_add(&run->fabric, now_ns, devices, command->specs[i].text);
		is_random |= fault_spec_is_random(&command->specs[i]);
	}
	if (is_random)
		log_warn("%s draws these faults with --seed %" PRIu64, run->fabric.run_name,
			 run->fabric.seed);
	if (!err)
		err = fault_journal_await_listeners(&run->fabric, now_ns + WAIT_LIMIT_NS);
	if (err == -ETIMEDOUT)
		log_warn("a process of %s seems to be stopped; it will act when it goes on",
			 run->fabric.run_name);
	/* ENOENT is not an error: the run may have ended meanwhile. */
	if (!err || err == -ETIMEDOUT || err == -ENOENT)
		return 0;
	refuse_input(&command->user_error, "cannot reach %s in '%s': %s", run->fabric.run_name,
		     run->fabric.directory, strerror(-err));
	return 1;
}

int command_fault(char *const *arguments)
{
	static struct command command = { .fabric_name = DEFAULT_FABRIC };
	int err = parse(arguments, &command);

	if (err == OPTIONS_WANT_HELP) {
		print_help();
		return 0;
	}
	if (err || check_each_spec_applies(&command) || visit_runs(&command, give_specs) > 0)
		return fail_with(&command.user_error);
	return 0;
}
