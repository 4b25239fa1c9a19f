/* `verbsim run`: joins a fabric, runs the program on it, and clears up. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "check/check.h"
#include "cli/children.h"
#include "cli/commands.h"
#include "cli/descendants.h"
#include "cli/environment.h"
#include "cli/features.h"
#include "cli/json.h"
#include "cli/outputs.h"
#include "cli/program.h"
#include "cli/report/report.h"
#include "cli/run.h"
#include "cli/run_options.h"
#include "cli/supervisor.h"
#include "config/device_faults.h"
#include "config/hosts.h"
#include "fault/journal.h"
#include "kernel/fs/sysfs_tree.h"
#include "link/udp/group.h"
#include "rundir/address_claim.h"
#include "rundir/directory.h"
#include "rundir/sweep.h"
#include "util/bits.h"
#include "util/clock.h"
#include "util/entropy.h"
#include "util/files.h"

enum {
	SMALLEST_FILE_LIMIT = 16 * 1024 /* room for the run's own files */
};

/* A run without random faults needs a seed too, since `verbsim fault` may add some. */
static void pick_seed(struct run_options *options)
{
	if (options->has_seed)
		return;
	options->config.fabric.seed = (uint32_t)entropy_draw(); /* short enough to type */
	for (unsigned i = 0; i < options->fault_count; i++)
		if (fault_spec_is_random(&options->faults[i])) {
			log_warn("faults are random; to make the same choices again, add --seed "
				 "%" PRIu64,
				 options->config.fabric.seed);
			return;
		}
}

/*
 * Creates the run's fault journal. Its FIFO is left open until this process exits, which is how
 * `verbsim fault` knows that the run is live.
 */
static int start_journal(const struct run_options *options, struct user_error *user_error)
{
	const struct run_config *config = &options->config;
	uint64_t now_ns = clock_now_ns();
	char *settings = run_config_encode(config);
	int bell = settings ? fault_journal_create(&config->fabric, settings) : -ENOMEM;
	int err = MIN_OF(bell, 0);

	free(settings);
	for (const struct fault_spec *spec = options->faults;
	     !err && spec < options->faults + options->fault_count; spec++)
		err = fault_journal_add(&config->fabric, now_ns,
					fault_spec_find_devices(spec, config, user_error),
					spec->text);
	if (err)
		return refuse_input(user_error, "cannot write the run's faults in '%s': %s%s",
				    config->fabric.directory, strerror(-err), log_advice(-err));
	return 0;
}

/* Checks that the UDP link is usable now, rather than letting a verb fail inside the program. */
static int check_network(const struct run_config *config, struct user_error *user_error)
{
	int err = 0;

	for (unsigned i = 0; !err && i < config->device_count; i++) {
		const struct nic_config *device = &config->devices[i];
		struct nic_identity identity = { 0 };

		device->model->identify(device, &identity);
		err = udp_group_check(&(struct udp_site){ &config->fabric, device->model->network,
							  identity.address, device->host, NULL },
				      user_error);
	}
	return err;
}

/* The claims last until this process exits. */
static int claim_addresses(const struct run_config *config, struct user_error *user_error)
{
	for (unsigned i = 0; i < config->device_count; i++) {
		const struct nic_config *device = &config->devices[i];
		struct nic_identity identity = { 0 };
		int claim;

		device->model->identify(device, &identity);
		claim = address_claim(&config->fabric, &identity.address, &device->host);
		if (claim == -EADDRINUSE)
			return refuse_input(
				user_error,
				"%s would have the same address as another host's adapter on "
				"this fabric (a LID keeps only the low 14 bits); give it another "
				"addr=IP",
				device->name);
		if (claim < 0)
			return refuse_input(user_error, "cannot put %s on the fabric '%s': %s",
					    device->name, config->fabric.directory,
					    strerror(-claim));
	}
	return 0;
}

static int place_hosts(struct run_config *config, struct user_error *user_error)
{
	int err = 0;

	for (unsigned number = hosts_in(config); !err && number-- > 0;) {
		hosts_move_to(config, number);
		err = claim_addresses(config, user_error);
		if (!err && config->fabric.link == FABRIC_LINK_UDP)
			err = check_network(config, user_error);
	}
	return err;
}

static int prepare(struct run_options *options, struct inbox *inbox, struct user_error *user_error)
{
	struct run_config *config = &options->config;
	int err = place_hosts(config, user_error);

	if (err)
		return err;
	err = run_config_place_sysfs(config);
	if (!err)
		err = sysfs_tree_create(config);
	if (!err)
		err = inbox_open(inbox, options);
	if (err)
		return refuse_input(user_error, "cannot make '%s': %s%s", config->sysfs_root,
				    strerror(-err), log_advice(-err));
	pick_seed(options);
	err = start_journal(options, user_error);
	return err ? err : environment_enter_run(config, options->verbs, user_error);
}

/* Why a run fails although its program has exited with 0, or NULL. */
static const char *find_failure(const struct run_options *options, const struct inbox *inbox,
				const json_t *report)
{
	if (options->config.is_checked &&
	    (findings_have_error(&inbox->findings) || check_has_failed(&options->config.fabric)))
		return "--check found an error";
	if (options->requires_traffic && !integer_at(report, "packets"))
		return "no packet crossed an adapter, which --require-traffic requires";
	return NULL;
}

static void conclude(const struct run_options *options, const struct inbox *inbox,
		     const struct outputs *outputs, struct outcome *outcome)
{
	json_t *report = report_gather(options);
	bool has_failed = outcome->exit_status && !outcome->was_interrupted;
	const char *failure = outcome->exit_status ? NULL : find_failure(options, inbox, report);

	if (failure)
		outcome->exit_status = EXIT_CHECK_FAILED;
	json_object_set_new(report, "exit_status", json_integer(outcome->exit_status));
	json_object_set_new(report, "findings", findings_list(&inbox->findings, has_failed));
	if (!options->is_quiet)
		report_print_summary(report, options);
	if (has_failed && outcome->exit_status != EXIT_TIMED_OUT && inbox->lacking_device)
		features_explain_lack(inbox->lacking_device, inbox->lacking_feature);
	if (failure)
		log_warn("the program exited 0, but %s", failure);
	if (!outputs_finish(options, outputs, report))
		outcome->exit_status = EXIT_OWN_FAILURE;
	json_decref(report);
}

static struct outcome execute(struct run_options *options, supervise_fn *supervise)
{
	static struct inbox inbox;
	struct user_error user_error;
	struct outputs outputs;
	struct outcome outcome;

	if (prepare(options, &inbox, &user_error) || outputs_open(options, &outputs, &user_error))
		return (struct outcome){ .exit_status = fail_with(&user_error) };
	outcome = supervise(options, &inbox);
	inbox_close(&inbox);
	conclude(options, &inbox, &outputs, &outcome);
	return outcome;
}

uint64_t run_deadline_ns(const struct run_options *options)
{
	return options->time_limit_ns ? clock_now_ns() + options->time_limit_ns : NEVER_NS;
}

int run_time_out(const struct run_options *options)
{
	log_warn("the run has taken %g s, which is its --timeout; killing its processes",
		 (double)options->time_limit_ns / NS_PER_S);
	descendants_kill_all();
	return EXIT_TIMED_OUT;
}

/* Errors are ignored: a failure only leaves files behind, which a later run removes. */
static void clean_up(const struct run_config *config, int hold)
{
	counters_fold_run(&config->fabric);
	fabric_directory_leave(&config->fabric, hold);
}

int run_on_fabric(struct run_options *options, supervise_fn *supervise)
{
	struct user_error user_error;
	struct outcome outcome;
	int hold =
		fabric_directory_join(&options->config.fabric, options->fabric_name, &user_error);

	if (hold < 0)
		return fail_with(&user_error);
	remove_dead_runs(&options->config.fabric, hold, counters_fold_run);
	outcome = execute(options, supervise);
	if (!outcome.has_survivors)
		clean_up(&options->config, hold);
	if (outcome.was_interrupted)
		children_die_of_interrupt();
	return outcome.exit_status;
}

bool run_read_arguments(char *const *arguments, const struct run_command *command,
			struct run_options *options, int *status)
{
	struct user_error user_error;

	*status = EXIT_OWN_FAILURE;
	if (run_options_parse(arguments, command, options, &user_error)) {
		fail_with(&user_error);
		return false;
	}
	if (options->wants_help) {
		run_options_print_help(command);
		*status = 0;
		return false;
	}
	if (files_check_size(SMALLEST_FILE_LIMIT))
		return false;
	*status = program_check(options->program[0], &user_error);
	if (*status)
		log_warn("%s", user_error.text);
	return !*status;
}

const struct run_command run_command = {
	.usage = "Usage: verbsim run [OPTION...] -- PROGRAM [ARG...]\n"
		 "\n"
		 "Runs PROGRAM, and its children, with software adapters in place of the "
		 "machine's.\n",
};

int command_run(char *const *arguments)
{
	static struct run_options options;
	int status;

	if (!run_read_arguments(arguments, &run_command, &options, &status))
		return status;
	return run_on_fabric(&options, supervise_program);
}
