/* `verbsim stats`: shows a live fabric. It only reads, so it may be ended at any moment. */
#include <errno.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/options.h"
#include "cli/snapshot.h"
#include "rundir/layout.h"
#include "rundir/location.h"
#include "text/word.h"
#include "util/clock.h"

/* Rates need two snapshots. The interval also lets each running process sample its QPs again. */
#define FIRST_INTERVAL_NS (300 * NS_PER_MS)
#define WATCH_INTERVAL_NS NS_PER_S
#define CLEAR_SCREEN "\033[H\033[J"

static const char usage[] =
	"Usage: verbsim stats [--fabric NAME|DIR/] [--json] [--watch]\n"
	"\n"
	"Shows the processes that have an adapter open on a fabric: their QPs, with states and\n"
	"queue depths, and their rates, retransmissions and drops.\n";

struct options {
	const char *fabric_name;
	bool wants_json;
	bool wants_watch;
};

static const struct option_row rows[] = {
	{ "--fabric", "NAME|DIR/", "as for `verbsim run` (default: " DEFAULT_FABRIC ")",
	  .offset = offsetof(struct options, fabric_name) },
	{ "--json", "", "for scripts, with every QP and counter",
	  .offset = offsetof(struct options, wants_json) },
	{ "--watch", "", "again each second; with --json, a line each time",
	  .offset = offsetof(struct options, wants_watch) },
	OPTION_HELP,
	{ 0 },
};

static int report_no_memory(struct user_error *user_error)
{
	return refuse_input(user_error, "out of memory");
}

/* A missing fabric counts as empty, since it may be created later during --watch. */
static int read_fabric(const struct options *options, char directory[PATH_MAX],
		       struct snapshot *snapshot, struct user_error *user_error)
{
	int err = location_find_fabric(options->fabric_name, directory, user_error);

	*snapshot = (struct snapshot){ .taken_at_ns = clock_now_ns() };
	if (!err)
		err = layout_check(directory, user_error);
	if (err)
		return err == -ENOENT ? 0 : err;
	return snapshot_take(directory, snapshot) ? report_no_memory(user_error) : 0;
}

static void print(const struct options *options, const json_t *document)
{
	if (options->wants_json) {
		json_dumpf(document, stdout,
			   JSON_REAL_PRECISION(12) |
				   (options->wants_watch ? JSON_COMPACT : JSON_INDENT(2)));
		putchar('\n');
		return;
	}
	if (options->wants_watch)
		fputs(isatty(STDOUT_FILENO) ? CLEAR_SCREEN : "\n", stdout);
	if (json_array_size(json_object_get(document, "hosts")))
		snapshot_print(document);
	else
		printf("No process has an adapter open on the fabric '%s'.\n",
		       options->fabric_name);
}

/* Waits, takes a new snapshot into `latest`, and prints it with rates since the previous one. */
static int refresh(const struct options *options, struct snapshot *latest, uint64_t interval_ns,
		   struct user_error *user_error)
{
	const struct timespec pause = timespec_from_ns(interval_ns);
	struct snapshot earlier = *latest;
	char directory[PATH_MAX] = "";
	json_t *document = NULL;
	int err;

	nanosleep(&pause, NULL);
	err = read_fabric(options, directory, latest, user_error);
	if (!err)
		document = snapshot_describe(directory, &earlier, latest);
	snapshot_free(&earlier);
	if (!document)
		return err ? err : report_no_memory(user_error);
	print(options, document);
	json_decref(document);
	return 0;
}

int command_stats(char *const *arguments)
{
	struct options options = { .fabric_name = DEFAULT_FABRIC };
	struct user_error user_error;
	char directory[PATH_MAX];
	struct snapshot latest = { 0 };
	int err = options_parse(&arguments, rows, &options, &user_error);

	if (err == OPTIONS_WANT_HELP) {
		puts(usage);
		options_print(rows);
		return 0;
	}
	if (!err && arguments[0])
		err = refuse_input(&user_error,
				   "unexpected argument '%s'; name a fabric with --fabric",
				   arguments[0]);
	if (!err)
		err = read_fabric(&options, directory, &latest, &user_error);
	if (!err)
		err = refresh(&options, &latest, latest.count ? FIRST_INTERVAL_NS : 0, &user_error);
	while (!err && options.wants_watch && fflush(stdout) == 0)
		err = refresh(&options, &latest, WATCH_INTERVAL_NS, &user_error);
	snapshot_free(&latest);
	return err ? fail_with(&user_error) : 0;
}
