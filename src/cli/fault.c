/* `verbsim fault`: gives faults to the runs that are live on a fabric. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "cli/commands.h"
#include "cli/fault_list.h"
#include "cli/options.h"
#include "cli/run_options.h"
#include "config/device_faults.h"
#include "config/hosts.h"
#include "fault/journal.h"
#include "rundir/layout.h"
#include "rundir/location.h"
#include "util/bits.h"
#include "util/clock.h"
#include "util/files.h"

#define WAIT_LIMIT_NS (2 * NS_PER_S)

struct command {
	const char *fabric_name;
	const char *host; /* or NULL */
	bool wants_list;
	unsigned spec_count;
	char *texts[RUN_FAULT_LIMIT];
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

	command->host = value;
	return parse_named_host(word_from(value), "--addr", &(struct named_host){ 0 }, user_error);
}

static const struct option_row rows[] = {
	{ "--fabric", "NAME|DIR/", "as for `verbsim run` (default: " DEFAULT_FABRIC ")",
	  .offset = offsetof(struct command, fabric_name) },
	{ "--addr", "HOST", "only this host's adapters, by name or address", .set = set_addr },
	{ "--list", "", "print the faults that are in force",
	  .offset = offsetof(struct command, wants_list) },
	OPTION_HELP,
	{ 0 },
};

static void print_help(void)
{
	puts("Usage: verbsim fault [--fabric NAME] [--addr HOST] SPEC...\n"
	     "       verbsim fault [--fabric NAME] --list\n"
	     "\n"
	     "Gives faults to the runs that are live on a fabric, as their own --fault would "
	     "have,\n"
	     "and returns once their processes have acted. For example: verbsim fault port=down\n");
	options_print(rows);
	putchar('\n');
	fault_spec_write_help(stdout);
}

static int take_text(char *text, struct command *command)
{
	if (command->spec_count == RUN_FAULT_LIMIT)
		return refuse_input(&command->user_error,
				    "more than %d faults are given, which is the limit",
				    RUN_FAULT_LIMIT);
	command->texts[command->spec_count++] = text;
	return 0;
}

/* --addr is short for the modifier host=. */
static int parse_spec(struct command *command, unsigned index)
{
	struct fault_spec *spec = &command->specs[index];
	int err = fault_spec_parse(word_from(command->texts[index]), spec, &command->user_error);

	if (err || !command->host)
		return err;
	if (spec->has_host)
		return refuse_input(&command->user_error, "give either --addr or host=, not both");
	if (asprintf(&command->texts[index], "%s,host=%s", spec->text.start, command->host) < 0)
		return refuse_input(&command->user_error, "out of memory");
	return fault_spec_parse(word_from(command->texts[index]), spec, &command->user_error);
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
			err = take_text(*arguments++, command);
		if (err)
			return err;
	}
	for (unsigned i = 0; i < command->spec_count; i++)
		if (parse_spec(command, i))
			return -EINVAL;
	if (!command->spec_count && !command->wants_list)
		return refuse_input(&command->user_error,
				    "no fault is given; try: verbsim fault port=down, or --list");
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
	return fault_spec_find_devices(&command->specs[spec], run, &command->user_error);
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

static void confirm(const struct fault_spec *spec, const struct run_config *run, uint32_t devices)
{
	struct user_error line = { "" };
	char host[VALUE_TEXT_SIZE];

	for (unsigned i = 0; i < run->device_count; i++) {
		if (!(devices >> i & 1))
			continue;
		user_error_append(&line, "%s%s", line.text[0] ? ", " : "", run->devices[i].name);
		if (!run->fabric.host_count)
			user_error_append(&line, " at %s", hosts_describe(&run->devices[i], host));
	}
	if (run->fabric.host_count && !spec->has_host)
		user_error_append(&line, " on all %u hosts", run->fabric.host_count);
	user_error_append(&line, " of %s", run->fabric.run_name);
	if (fault_spec_is_random(spec))
		user_error_append(&line, ", with --seed %" PRIu64, run->fabric.seed);
	log_warn("gave %.*s to %s", WORD_ARGS(spec->text), line.text);
}

static int list_faults(struct command *command, const struct run_config *run)
{
	(void)command;
	fault_list_print(run);
	return 0;
}

static int give_specs(struct command *command, const struct run_config *run)
{
	uint64_t now_ns = clock_now_ns();
	int err = 0;

	for (unsigned i = 0; !err && i < command->spec_count; i++) {
		uint32_t devices = devices_for(command, i, run);

		if (!devices)
			continue;
		err = fault_journal_add(&run->fabric, now_ns, devices, command->specs[i].text);
		if (!err)
			confirm(&command->specs[i], run, devices);
	}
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
	if (err || check_each_spec_applies(&command) ||
	    (command.spec_count && visit_runs(&command, give_specs) > 0))
		return fail_with(&command.user_error);
	if (command.wants_list && visit_runs(&command, list_faults) <= 0 && !command.live_runs) {
		report_no_run(&command);
		return fail_with(&command.user_error);
	}
	return 0;
}
