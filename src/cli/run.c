/* `verbsim run`: joins a fabric, runs the program on it, and clears up. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "check/check.h"
#include "cli/commands.h"
#include "cli/environment.h"
#include "cli/pcap/recorder.h"
#include "cli/program.h"
#include "cli/run_options.h"
#include "cli/stats_file.h"
#include "cli/supervisor.h"
#include "config/device_faults.h"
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

static void pick_seed_if_needed(struct run_options *options)
{
	for (unsigned i = 0; !options->has_seed && i < options->fault_count; i++) {
		if (!fault_spec_is_random(&options->faults[i]))
			continue;
		options->has_seed = true;
		options->config.fabric.seed = (uint32_t)entropy_draw(); /* short enough to type */
		log_warn("faults are random; to make the same choices again, add --seed %" PRIu64,
			 options->config.fabric.seed);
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
					fault_spec_find_devices(spec, config, NULL, user_error),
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

static int prepare(struct run_options *options, struct user_error *user_error)
{
	struct run_config *config = &options->config;
	int err = config->fabric.link == FABRIC_LINK_UDP ? check_network(config, user_error) : 0;

	if (err)
		return err;
	err = run_config_place_sysfs(config);
	if (!err)
		err = sysfs_tree_create(config);
	if (err)
		return refuse_input(user_error, "cannot make '%s': %s%s", config->sysfs_root,
				    strerror(-err), log_advice(-err));
	pick_seed_if_needed(options);
	err = start_journal(options, user_error);
	return err ? err : environment_enter_run(config, options->verbs, user_error);
}

static struct outcome supervise_with_stats(const struct run_options *options)
{
	struct user_error user_error;
	int fd = stats_file_open(options->stats_path, &user_error);
	struct outcome outcome;
	int err;

	if (fd < 0)
		return (struct outcome){ .exit_status = fail_with(&user_error) };
	outcome = supervise(options->program);
	err = stats_file_write(fd, &options->config);
	close(fd);
	if (err) {
		log_warn("cannot write the --stats file '%s': %s; the program's own status was %d",
			 options->stats_path, strerror(-err), outcome.exit_status);
		outcome.exit_status = EXIT_OWN_FAILURE;
	}
	return outcome;
}

static struct outcome supervise_with_capture(const struct run_options *options)
{
	struct user_error user_error;
	struct outcome outcome;
	int control_fd = -1;

	if (options->pcap_path) {
		control_fd = recorder_start(options->pcap_path, &options->config, &user_error);
		if (control_fd < 0)
			return (struct outcome){ .exit_status = fail_with(&user_error) };
	}
	outcome = options->stats_path ? supervise_with_stats(options) : supervise(options->program);
	if (control_fd >= 0)
		recorder_finish(control_fd);
	return outcome;
}

/* Errors are ignored: a failure only leaves files behind, which a later run removes. */
static void clean_up(const struct run_config *config, int hold)
{
	counters_fold_run(&config->fabric);
	fabric_directory_leave(&config->fabric, hold);
}

static int run_on_fabric(struct run_options *options)
{
	struct user_error user_error;
	struct outcome outcome;
	int hold =
		fabric_directory_join(&options->config.fabric, options->fabric_name, &user_error);

	if (hold < 0)
		return fail_with(&user_error);
	remove_dead_runs(&options->config.fabric, hold, counters_fold_run);
	if (claim_addresses(&options->config, &user_error) || prepare(options, &user_error))
		outcome = (struct outcome){ .exit_status = fail_with(&user_error) };
	else
		outcome = supervise_with_capture(options);
	if (!outcome.exit_status && options->config.is_checked &&
	    check_has_failed(&options->config.fabric)) {
		log_warn("the program exited 0, but --check found an error");
		outcome.exit_status = EXIT_CHECK_FAILED;
	}
	if (!outcome.has_survivors)
		clean_up(&options->config, hold);
	if (outcome.was_interrupted)
		supervisor_die_of_interrupt();
	return outcome.exit_status;
}

int command_run(char *const *arguments)
{
	struct run_options options;
	struct user_error user_error;
	int status;

	if (run_options_parse(arguments, &options, &user_error))
		return fail_with(&user_error);
	if (options.wants_help) {
		run_options_print_help();
		return 0;
	}
	if (files_check_size(SMALLEST_FILE_LIMIT))
		return EXIT_OWN_FAILURE;
	status = program_check(options.program[0], &user_error);
	if (status) {
		log_warn("%s", user_error.text);
		return status;
	}
	return run_on_fabric(&options);
}
