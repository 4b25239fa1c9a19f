/* `verbsim hunt`: runs a test once without faults, and then many times with some. */
#include "cli/commands.h"
#include "cli/hunt/errors.h"
#include "cli/hunt/legal.h"
#include "cli/json.h"
#include "cli/pair/commands.h"
#include "cli/run.h"
#include "text/values.h"
#include "util/clock.h"
#include "util/entropy.h"

#define FIRST_STALL_NS (20 * NS_PER_S)
/* Later runs get these times, and more in proportion to what the first has taken and sent. */
#define LEAST_STALL_NS (2 * NS_PER_S)
#define LEAST_LIMIT_NS (20 * NS_PER_S)
#define LIMIT_PER_PACKET_NS (500 * NS_PER_US)

enum {
	STALL_FACTOR = 3,
	LIMIT_FACTOR = 50,
	RUN_LIMIT = 1000000,
};

static int set_runs(void *settings, const char *value, struct user_error *user_error)
{
	uint64_t *limit = &((struct run_options *)settings)->hunt.run_limit;

	if (parse_number(word_from(value), "--runs", limit, user_error) || !*limit ||
	    *limit > RUN_LIMIT)
		return refuse_input(user_error,
				    "--runs is '%.100s', but must be a number from 1 to %d", value,
				    RUN_LIMIT);
	return 0;
}

static const char usage[] =
	"Usage: verbsim hunt [OPTION...] -- PROGRAM [ARG...]\n"
	"       verbsim hunt --pair [OPTION...] -- SERVER [ARG...] [-- CLIENT [ARG...]]\n"
	"\n"
	"Runs a test many times, under what real hardware may legally do. If a run fails or\n"
	"hangs, says what the program wrongly assumed, prints a command that fails again, and\n"
	"exits with 1. It exits with 125 if the test fails without faults, or moves no packet.\n";

static const struct option_row own_rows[] = {
	{ "--runs", "N", "at most this many runs with faults (default: 32)", .set = set_runs },
	{ "--errors", "", "fail each verb call instead; seek crashes and hangs",
	  .offset = offsetof(struct run_options, hunt.tries_errors) },
	{ "--pair", "", "run a server and a client, as `verbsim pair` does",
	  .offset = offsetof(struct run_options, hunt.is_pair) },
	{ 0 },
};

static bool asks_for_pair(char *const *arguments)
{
	for (; *arguments && strcmp(*arguments, "--") != 0; arguments++)
		if (strcmp(*arguments, "--pair") == 0)
			return true;
	return false;
}

/* Returns whether the program is fit to be hunted. */
static bool run_without_faults(struct hunt *hunt)
{
	static struct trial trial;
	struct trial_result result;

	trial.seed = hunt->seed;
	hunt->stall_ns = hunt->options->time_limit_ns ? NEVER_NS : FIRST_STALL_NS;
	hunt->limit_ns = NEVER_NS;
	result = trial_run(hunt, &trial);
	trial_show("first run", &trial, &result);
	hunt->first_ns = result.took_ns;
	hunt->packets = (uint64_t)integer_at(result.report, "packets");
	hunt->stall_ns = LEAST_STALL_NS + STALL_FACTOR * hunt->first_ns;
	hunt->limit_ns = LEAST_LIMIT_NS + LIMIT_FACTOR * hunt->first_ns +
			 LIMIT_PER_PACKET_NS * hunt->packets;
	if (!trial_has_failed(&result) && hunt->packets)
		return true;
	trial_keep_output(hunt);
	trial_print_output(hunt);
	if (result.has_hung)
		log_warn("the program hangs with no fault at all; try --check, or if it is only "
			 "slow, a long --timeout");
	else if (result.exit_status)
		log_warn("the program fails with no fault at all; mend that first, perhaps with "
			 "--check");
	else
		log_warn("the program moved no packet, so faults would test nothing; if its "
			 "processes use shared memory, try --hosts");
	return false;
}

int command_hunt(char *const *arguments)
{
	static struct run_options options;
	struct option_row rows[OPTION_ROW_LIMIT] = { 0 };
	struct run_command command = { usage, rows, 0 };
	struct hunt hunt = { .options = &options, .arguments = arguments };
	struct user_error user_error;
	int status;

	options_join(rows, own_rows);
	if (asks_for_pair(arguments)) {
		options_join(rows, pair_command.rows);
		command.least_hosts = pair_command.least_hosts;
	}
	if (!run_read_arguments(arguments, &command, &options, &status))
		return status;
	if (options.fault_count > RUN_FAULT_LIMIT - TRIAL_FAULT_LIMIT) {
		log_warn("--fault is given more than %d times, which is the limit in a hunt",
			 RUN_FAULT_LIMIT - TRIAL_FAULT_LIMIT);
		return EXIT_OWN_FAILURE;
	}
	hunt.seed = options.has_seed ? options.config.fabric.seed : (uint32_t)entropy_draw();
	if (hunt_open(&hunt, &user_error))
		return fail_with(&user_error);
	if (!run_without_faults(&hunt))
		status = EXIT_OWN_FAILURE;
	else
		status = options.hunt.tries_errors ? hunt_with_errors(&hunt)
						   : hunt_with_legal_faults(&hunt);
	hunt_close(&hunt);
	return status;
}
