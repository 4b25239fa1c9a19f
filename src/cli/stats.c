/* `verbsim stats`: shows a live fabric. It only reads, so it may be ended at any moment. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/options.h"
#include "cli/screen.h"
#include "cli/snapshot.h"
#include "rundir/layout.h"
#include "rundir/location.h"
#include "text/word.h"
#include "util/clock.h"

/* Rates need two snapshots. The interval also lets each running process sample its QPs again. */
#define FIRST_INTERVAL_NS (300 * NS_PER_MS)
#define WATCH_INTERVAL_NS NS_PER_S

static const char usage[] =
	"Usage: verbsim stats [--fabric NAME|DIR/] [--addr HOST] [--json] [--watch]\n"
	"\n"
	"Shows the processes that have an adapter open on a fabric: their QPs, with states and\n"
	"queue depths, and their rates, retransmissions and drops.\n";

struct options {
	const char *fabric_name;
	bool wants_json;
	bool wants_watch;
	bool has_screen;
	bool has_host;
	struct named_host host;
};

static int set_addr(void *settings, const char *value, struct user_error *user_error)
{
	struct options *options = settings;

	options->has_host = true;
	return parse_named_host(word_from(value), "--addr", &options->host, user_error);
}

static const struct option_row rows[] = {
	{ "--fabric", "NAME|DIR/", "as for `verbsim run` (default: " DEFAULT_FABRIC ")",
	  .offset = offsetof(struct options, fabric_name) },
	{ "--addr", "HOST", "only this host, by name or address", .set = set_addr },
	{ "--json", "", "for scripts, with every QP and counter",
	  .offset = offsetof(struct options, wants_json) },
	{ "--watch", "", "each second, until q; with --json, a line each",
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
	return snapshot_take(directory, options->has_host ? &options->host : NULL, snapshot)
		       ? report_no_memory(user_error)
		       : 0;
}

typedef void print_fn(const json_t *document, FILE *out);

static void print_tables(const struct options *options, const json_t *document, print_fn *print,
			 FILE *out)
{
	if (json_array_size(json_object_get(document, "hosts")))
		print(document, out);
	else
		fprintf(out, "No process%s has an adapter open on the fabric '%s'.\n",
			options->has_host ? " of that host" : "", options->fabric_name);
}

/* Draws the tables, unless `must_fit` and they do not. Returns whether it has. */
static bool draw(const struct options *options, const json_t *document, print_fn *print,
		 bool must_fit)
{
	char *text = NULL;
	size_t length;
	FILE *out = open_memstream(&text, &length);
	bool is_drawn;

	if (!out)
		return false;
	print_tables(options, document, print, out);
	is_drawn = fclose(out) == 0 && (!must_fit || screen_has_room(text));
	if (is_drawn)
		screen_draw(text);
	free(text);
	return is_drawn;
}

static void show(const struct options *options, const json_t *document)
{
	if (options->wants_json) {
		json_dumpf(document, stdout,
			   JSON_REAL_PRECISION(12) |
				   (options->wants_watch ? JSON_COMPACT : JSON_INDENT(2)));
		putchar('\n');
		return;
	}
	if (!options->has_screen) {
		fputs(options->wants_watch ? "\n" : "", stdout);
		print_tables(options, document, snapshot_print, stdout);
	} else if (!draw(options, document, snapshot_print,
			 json_array_size(json_object_get(document, "hosts")) > 1)) {
		draw(options, document, snapshot_print_briefly, false);
	}
}

/* Takes a new snapshot into `latest`, and prints it with rates since the previous one. */
static int refresh(const struct options *options, struct snapshot *latest,
		   struct user_error *user_error)
{
	struct snapshot earlier = *latest;
	char directory[PATH_MAX] = "";
	json_t *document = NULL;
	int err;

	err = read_fabric(options, directory, latest, user_error);
	if (!err)
		document = snapshot_describe(directory, &earlier, latest);
	snapshot_free(&earlier);
	if (!document)
		return err ? err : report_no_memory(user_error);
	show(options, document);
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
	options.has_screen =
		!err && options.wants_watch && !options.wants_json && isatty(STDOUT_FILENO);
	if (options.has_screen)
		screen_open();
	for (uint64_t interval_ns = latest.count ? FIRST_INTERVAL_NS : 0;
	     !err && screen_wait(interval_ns); interval_ns = WATCH_INTERVAL_NS) {
		err = refresh(&options, &latest, &user_error);
		if (!options.wants_watch || fflush(stdout))
			break;
	}
	if (options.has_screen)
		screen_close();
	snapshot_free(&latest);
	return err ? fail_with(&user_error) : 0;
}
