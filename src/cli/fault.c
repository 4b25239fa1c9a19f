/* `verbsim fault`: gives faults to the runs that are live on a fabric. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "cli/commands.h"
#include "cli/run_options.h"
#include "config/fault_binding.h"
#include "config/fault_journal.h"
#include "config/values.h"
#include "rundir/layout.h"
#include "rundir/location.h"
#include "util/bits.h"
#include "util/clock.h"
#include "util/files.h"

#define WAIT_LIMIT_NS (2 * NS_PER_S)

struct order {
	const char *fabric_name;
	bool has_host;
	struct in6_addr host;
	unsigned spec_count;
	struct fault_spec specs[RUN_FAULT_LIMIT];
	struct fabric_config place; /* of the run being visited */

	/* For one visit of each run. */
	int (*serve)(struct order *order, const struct run_config *run);
	unsigned live_runs;
	unsigned wanted_spec;
	struct user_error user_error;
};

static void print_help(void)
{
	puts("Usage: verbsim fault [--fabric NAME] [--addr IP] SPEC...\n"
	     "\n"
	     "Gives faults to the runs that are live on a fabric, as their own --fault would "
	     "have,\n"
	     "and returns once their processes have acted. For example: verbsim fault port=down\n"
	     "\n"
	     "Options:\n"
	     "  --fabric NAME|DIR/     as for `verbsim run` (default: " DEFAULT_FABRIC ")\n"
	     "  --addr IP              only this host's adapters\n");
	fault_spec_write_help(stdout);
}

/* Takes `--name value` or `--name=value`, and returns how many arguments that was. */
static int take_option(char *const *arguments, struct order *order)
{
	static const char *const names[] = { "--fabric", "--addr", NULL };
	struct word rest = word_from(arguments[0]);
	struct word name = word_take(&rest, '=');
	const char *value = rest.start ? rest.start : arguments[1];
	int row = word_choose(name, NAMES_OF(names), "option", &order->user_error);

	if (row < 0)
		return row;
	if (!value || !value[0])
		return refuse_input(&order->user_error, "%s needs a value", names[row]);
	if (word_is(name, "--fabric")) {
		order->fabric_name = value;
	} else {
		order->has_host = true;
		if (parse_host(word_from(value), "--addr", &order->host, &order->user_error))
			return -EINVAL;
	}
	return rest.start ? 1 : 2;
}

static int take_spec(const char *text, struct order *order)
{
	if (order->spec_count == RUN_FAULT_LIMIT)
		return refuse_input(&order->user_error,
				    "more than %d faults are given, which is the limit",
				    RUN_FAULT_LIMIT);
	if (fault_spec_parse(word_from(text), &order->specs[order->spec_count++],
			     &order->user_error))
		return -EINVAL;
	return 1;
}

static int report_no_run(struct order *order)
{
	return refuse_input(
		&order->user_error,
		"no run is live on the fabric '%s'; name theirs with --fabric, or start one "
		"with `verbsim run --fault`",
		order->fabric_name);
}

static int parse(char *const *arguments, struct order *order)
{
	int err;

	while (arguments[0]) {
		int taken = arguments[0][0] == '-' ? take_option(arguments, order)
						   : take_spec(arguments[0], order);

		if (taken < 0)
			return taken;
		arguments += taken;
	}
	if (!order->spec_count)
		return refuse_input(&order->user_error,
				    "no fault is given; try: verbsim fault port=down");
	err = location_find_fabric(order->fabric_name, order->place.directory, &order->user_error);
	if (!err)
		err = layout_check(order->place.directory, &order->user_error);
	return err == -ENOENT ? report_no_run(order) : err;
}

static int visit_run(int runs, const char *name, void *context)
{
	static struct run_config run;
	struct order *order = context;

	(void)runs;
	if (snprintf(order->place.run_name, sizeof(order->place.run_name), "%s", name) >=
		    (int)sizeof(order->place.run_name) ||
	    fault_journal_read_run(&order->place, &run))
		return 0;
	order->live_runs++;
	return order->serve(order, &run);
}

/* Returns what stopped the visits, or 0. */
static int visit_runs(struct order *order, int (*serve)(struct order *, const struct run_config *))
{
	char path[PATH_MAX];

	order->serve = serve;
	order->live_runs = 0;
	files_path(path, "%s/" FABRIC_STATE "/runs", order->place.directory);
	return files_visit(AT_FDCWD, path, visit_run, order);
}

static uint32_t devices_for(struct order *order, unsigned spec, const struct run_config *run)
{
	return fault_spec_find_devices(&order->specs[spec], run,
				       order->has_host ? &order->host : NULL, &order->user_error);
}

static int takes_wanted_spec(struct order *order, const struct run_config *run)
{
	return devices_for(order, order->wanted_spec, run) != 0;
}

/* Before any is given, so that a mistake changes nothing. */
static int check_each_spec_has_a_taker(struct order *order)
{
	for (order->wanted_spec = 0; order->wanted_spec < order->spec_count; order->wanted_spec++) {
		if (visit_runs(order, takes_wanted_spec) <= 0)
			return order->live_runs ? -EINVAL : report_no_run(order);
	}
	return 0;
}

static int give_specs(struct order *order, const struct run_config *run)
{
	uint64_t now_ns = clock_now_ns();
	bool is_random = false;
	int err = 0;

	for (unsigned i = 0; !err && i < order->spec_count; i++) {
		uint32_t devices = devices_for(order, i, run);

		if (!devices)
			continue;
		err = fault_journal_add(&run->fabric, now_ns, devices, order->specs[i].text);
		is_random |= fault_spec_is_random(&order->specs[i]);
	}
	if (is_random)
		log_warn("%s draws these faults with --seed %" PRIu64, run->fabric.run_name,
			 run->fabric.seed);
	if (!err)
		err = fault_journal_await_listeners(&run->fabric, now_ns + WAIT_LIMIT_NS);
	if (err == -ETIMEDOUT)
		log_warn("a process of %s seems to be stopped; it will act when it goes on",
			 run->fabric.run_name);
	/* A run may end at any moment. */
	if (!err || err == -ETIMEDOUT || err == -ENOENT)
		return 0;
	refuse_input(&order->user_error, "cannot reach %s in '%s': %s", run->fabric.run_name,
		     run->fabric.directory, strerror(-err));
	return 1;
}

int command_fault(char *const *arguments)
{
	static struct order order = { .fabric_name = DEFAULT_FABRIC };

	for (char *const *argument = arguments; *argument; argument++) {
		if (asks_for_help(*argument)) {
			print_help();
			return 0;
		}
	}
	if (parse(arguments, &order) || check_each_spec_has_a_taker(&order) ||
	    visit_runs(&order, give_specs) > 0)
		return fail_with(&order.user_error);
	return 0;
}
