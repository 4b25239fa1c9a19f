/*
 * What a run's processes read: its settings, and its journal of faults. The journal is always the
 * one in the fuzzer's own directory, whichever the settings name.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/device_faults.h"
#include "fault/journal.h"
#include "fault/requests.h"
#include "fuzz/input.h"
#include "fuzz/scratch.h"
#include "fuzz/text.h"
#include "support/suite.h"
#include "util/clock.h"
#include "util/files.h"

static struct fabric_config place = { .run_name = "run" };

static void make_place(void)
{
	int root = open(fuzz_scratch_directory(), O_PATH | O_CLOEXEC);

	files_path(place.directory, "%s", fuzz_scratch_directory());
	assert_int_equal(mkdirat(root, FABRIC_PRIVATE, 0700), 0);
	assert_int_equal(mkdirat(root, FABRIC_STATE, 0700), 0);
	assert_int_equal(mkdirat(root, FABRIC_STATE "/runs", 0700), 0);
	assert_int_equal(mkdirat(root, FABRIC_STATE "/runs/run", 0700), 0);
	assert_int_equal(mkfifoat(root, FABRIC_STATE "/runs/run/faults.bell", 0600), 0);
	/* It stays open, as a live run's does. */
	assert_true(openat(root, FABRIC_STATE "/runs/run/faults.bell", O_RDWR | O_CLOEXEC) >= 0);
	close(root);
}

static char *make_settings(void)
{
	static const char *const fields[] = { "link=udp", "check=on", "name=%41",
					      "fabric=/a%20b%" };
	char *text = fuzz_text("name=run+fabric=/f+device=%s", fuzz_device_spec());

	while (fuzz_one_in(2)) {
		if (fuzz_one_in(2))
			text = fuzz_text("%s+device=%s", text, fuzz_device_spec());
		else if (fuzz_one_in(2))
			text = fuzz_text("%s+%s", text, fuzz_text("%s", FUZZ_PICK(fields)));
		else
			text = fuzz_text("%1$s+seed=%2$s+capture=%2$s", text, fuzz_number());
	}
	return text;
}

static char *make_line(void)
{
	const char *time = fuzz_number();
	const char *what = fuzz_one_in(4) ? fuzz_text("@%u", fuzz_below(4)) : fuzz_fault_spec();

	return fuzz_text("%s %#x %s\n", time, 1 + fuzz_below(3), what);
}

/* Each rule starts and ends at most once, so the changes must come to an end. */
static void go_through_changes(struct fault_set *set)
{
	const struct fabric_address peer = { 0 };
	unsigned changes = 0;

	for (uint64_t now_ns = 0; now_ns != NEVER_NS;
	     now_ns = fault_set_next_change_ns(set, now_ns)) {
		assert_in_range(changes++, 0, 2 * set->rule_count);
		fault_set_evaluate(set, now_ns);
		fault_set_fire(set, FAULT_FAIL, 0, NULL);
		fault_set_limit(set, FAULT_MAX_QP);
		fault_set_cuts_off(set, &peer);
		fault_set_concerns(set, &peer);
	}
}

static void follow_journal(const struct nic_config *device, int journal)
{
	struct fault_set set = { .labeler = device->model->faults->labeler };
	off_t offset = 0;

	do {
		const char *line = make_line();

		assert_int_equal(write(journal, line, strlen(line)), strlen(line));
		if (!fuzz_one_in(4))
			assert_int_equal(device_faults_read(device, &offset, &set), 0);
		/* As if somebody had emptied the file. */
		if (fuzz_one_in(64))
			device_faults_read(device, &(off_t){ offset + PATH_MAX }, &set);
	} while (fuzz_has_more());
	go_through_changes(&set);
	fault_set_free(&set);
}

void fuzz_target(void)
{
	static struct run_config run;
	const char *settings = make_settings();
	struct user_error user_error = { "" };
	int err = run_config_decode(settings, &run, &user_error);
	int journal;

	if (err)
		assert_refuses_input(err, &user_error);
	else
		assert_run_survives_encoding(&run);
	if (!place.directory[0])
		make_place();
	journal = files_open(O_WRONLY | O_CREAT | O_TRUNC, "%s/" FABRIC_STATE "/runs/run/faults",
			     place.directory);
	assert_true(journal >= 0);
	dprintf(journal, "%s\n", settings);
	if (!device_faults_find_run(&place, &run)) {
		run.fabric = place;
		follow_journal(&run.devices[fuzz_below(run.device_count)], journal);
	}
	close(journal);
}
