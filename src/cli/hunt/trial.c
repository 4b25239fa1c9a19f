#include "cli/hunt/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/children.h"
#include "cli/commands.h"
#include "cli/descendants.h"
#include "cli/quoting.h"
#include "observe/process_stats.h"
#include "rundir/location.h"
#include "util/clock.h"
#include "util/files.h"

#define LOOK_INTERVAL_NS (100 * NS_PER_MS)
#define OUTPUT "output"
#define KEPT_OUTPUT "failure"
#define REPORT "report.json"

enum {
	SHOWN_OUTPUT_BYTES = 4096,
	SHOWN_OUTPUT_LINES = 20,
	ADDED_WORD_LIMIT = 2 * RUN_FAULT_LIMIT + 12,
};

/* The words of a command line, and the texts of those that are made for it. */
struct command_line {
	const char **words;
	size_t count;
	char seed[sizeof("18446744073709551615")];
	char fabric[PATH_MAX];
	char report[PATH_MAX];
};

struct progress {
	uint64_t users; /* changes when a process opens or closes an adapter */
	uint64_t packets;
};

int hunt_open(struct hunt *hunt, struct user_error *user_error)
{
	char base[PATH_MAX];
	int err = location_of_user(base, user_error);

	if (!err &&
	    (files_path(hunt->directory, "%s/.hunt-XXXXXX", base) || !mkdtemp(hunt->directory)))
		return refuse_input(user_error, "cannot make a directory in '%s': %s", base,
				    strerror(errno));
	return err;
}

void hunt_close(struct hunt *hunt)
{
	files_remove(AT_FDCWD, hunt->directory);
	json_decref(hunt->last_report);
}

void trial_add(struct trial *trial, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(trial->specs[trial->spec_count++], TRIAL_SPEC_SIZE, format, arguments);
	va_end(arguments);
}

static void add_option(struct command_line *line, const char *name, const char *value)
{
	line->words[line->count++] = name;
	if (value)
		line->words[line->count++] = value;
}

/* How many of the words make up an option that only hunt takes, or 0. */
static size_t count_own_words(const char *word)
{
	struct word value = word_from(word);
	struct word name = word_take(&value, '=');

	if (word_is(name, "--runs") || word_is(name, "--seed"))
		return value.start ? 1 : 2;
	return word_is(name, "--errors") || word_is(name, "--pair") || word_is(name, "--");
}

/* Adds all but the program. Returns false without memory. */
static bool start_line(const struct hunt *hunt, const struct trial *trial,
		       struct command_line *line)
{
	size_t count = 0;

	while (hunt->arguments[count])
		count++;
	line->words = calloc(count + ADDED_WORD_LIMIT, sizeof(*line->words));
	line->count = 0;
	if (!line->words)
		return false;
	add_option(line, program_invocation_name, hunt->options->hunt.is_pair ? "pair" : "run");
	for (char *const *word = hunt->arguments; word < hunt->options->program; word++)
		if (count_own_words(*word))
			word += count_own_words(*word) - 1;
		else
			add_option(line, *word, NULL);
	for (unsigned i = 0; i < trial->spec_count; i++)
		add_option(line, "--fault", trial->specs[i]);
	snprintf(line->seed, sizeof(line->seed), "%" PRIu64, trial->seed);
	add_option(line, "--seed", line->seed);
	return true;
}

static void end_line(const struct hunt *hunt, struct command_line *line)
{
	add_option(line, "--", NULL);
	for (char *const *word = hunt->options->program; *word; word++)
		add_option(line, *word, NULL);
}

static bool has_own_fabric(const struct hunt *hunt)
{
	return strcmp(hunt->options->fabric_name, DEFAULT_FABRIC) == 0;
}

/* A fabric of its own lets the hunt tell this run's progress from that of others. */
static void name_fabric(const struct hunt *hunt, char path[PATH_MAX])
{
	if (has_own_fabric(hunt))
		files_path(path, "%s/fabric", hunt->directory);
	else
		files_path(path, "%s", hunt->options->fabric_name);
}

static _Noreturn void become_trial(const struct hunt *hunt, const struct trial *trial)
{
	int output =
		files_open(O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, "%s/" OUTPUT, hunt->directory);
	struct command_line line;

	if (output < 0 || !start_line(hunt, trial, &line))
		_exit(EXIT_OWN_FAILURE);
	name_fabric(hunt, line.fabric);
	files_path(line.report, "%s/" REPORT, hunt->directory);
	add_option(&line, "--fabric", line.fabric);
	add_option(&line, "--report", line.report);
	end_line(hunt, &line);
	setpgid(0, 0);
	dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	dup2(output, STDOUT_FILENO);
	dup2(output, STDERR_FILENO);
	execv("/proc/self/exe", (char *const *)line.words);
	_exit(EXIT_OWN_FAILURE);
}

static struct progress measure_progress(const struct hunt *hunt)
{
	struct process_stats_copy *processes;
	struct progress progress = { 0 };
	struct user_error unused;
	char directory[PATH_MAX];
	char name[PATH_MAX];
	ssize_t count;

	name_fabric(hunt, name);
	count = location_find_fabric(name, directory, &unused)
			? 0
			: all_process_stats_read(directory, &processes);
	for (ssize_t i = 0; i < count; i++) {
		progress.users += processes[i].header.counters_id;
		progress.packets += counters_progress(&processes[i].counters);
	}
	if (count > 0)
		all_process_stats_free(processes, (size_t)count);
	return progress;
}

/* A packet counts until it is refused, so only a number that has not been reached before is new. */
static bool has_progressed(const struct hunt *hunt, struct progress *best)
{
	struct progress latest = measure_progress(hunt);

	if (latest.users == best->users && (int64_t)(latest.packets - best->packets) <= 0)
		return false;
	*best = latest;
	return true;
}

static _Noreturn void give_up(struct hunt *hunt, int number)
{
	descendants_kill_all();
	hunt_close(hunt);
	if (number == SIGINT)
		children_die_of_interrupt();
	exit(number ? EXIT_BY_SIGNAL + number : EXIT_OWN_FAILURE);
}

/* Ctrl-Z does not reach the trial's process group. Returns how long the two were stopped. */
static uint64_t stop_with(pid_t child)
{
	uint64_t start_ns = clock_now_ns();

	kill(-child, SIGTSTP);
	children_raise_on_self(SIGTSTP);
	kill(-child, SIGCONT);
	return clock_now_ns() - start_ns;
}

/* Returns false if the trial has hung. */
static bool await(struct hunt *hunt, pid_t child, uint64_t start_ns, int *status)
{
	struct progress progress = { 0 };
	uint64_t progress_ns = start_ns;

	while (waitpid(child, status, WNOHANG) == 0) {
		uint64_t now_ns = clock_now_ns();
		struct signalfd_siginfo signal;
		int number;

		if (has_progressed(hunt, &progress))
			progress_ns = now_ns;
		if (now_ns - progress_ns > hunt->stall_ns || now_ns - start_ns > hunt->limit_ns)
			return false;
		children_wait(NULL, NULL, 0, now_ns + LOOK_INTERVAL_NS, &signal);
		number = (int)signal.ssi_signo;
		if (number == SIGINT || number == SIGTERM || number == SIGHUP ||
		    number == SIGQUIT || number == SIGPIPE)
			give_up(hunt, number);
		if (number == SIGTSTP) {
			uint64_t stopped_ns = stop_with(child);

			start_ns += stopped_ns;
			progress_ns += stopped_ns;
		}
	}
	return true;
}

struct trial_result trial_run(struct hunt *hunt, const struct trial *trial)
{
	uint64_t start_ns = clock_now_ns();
	struct trial_result result = { 0 };
	char report[PATH_MAX];
	pid_t child;
	int status;

	files_path(report, "%s/" REPORT, hunt->directory);
	unlink(report);
	child = children_fork();
	if (child == 0)
		become_trial(hunt, trial);
	if (child < 0)
		give_up(hunt, 0);
	result.has_hung = !await(hunt, child, start_ns, &status);
	result.took_ns = clock_now_ns() - start_ns;
	descendants_kill_all();
	if (!result.has_hung)
		result.exit_status =
			WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_BY_SIGNAL + WTERMSIG(status);
	result.has_hung |= hunt->options->time_limit_ns && result.exit_status == EXIT_TIMED_OUT;
	json_decref(hunt->last_report);
	result.report = hunt->last_report = json_load_file(report, 0, NULL);
	return result;
}

void trial_show(const char *what, const struct trial *trial, const struct trial_result *result)
{
	struct user_error line = { "" };

	for (unsigned i = 0; i < trial->spec_count; i++)
		user_error_append(&line, " %s", trial->specs[i]);
	user_error_append(&line, "%s: ", trial->spec_count ? "" : " no faults");
	if (result->has_hung)
		user_error_append(&line, "hung");
	else if (result->exit_status)
		user_error_append(&line, "exit status %d", result->exit_status);
	else
		user_error_append(&line, "passed");
	log_warn("hunt: %s with%s (%.2f s)", what, line.text, (double)result->took_ns / NS_PER_S);
}

void trial_keep_output(const struct hunt *hunt)
{
	char from[PATH_MAX];
	char to[PATH_MAX];

	files_path(from, "%s/" OUTPUT, hunt->directory);
	files_path(to, "%s/" KEPT_OUTPUT, hunt->directory);
	rename(from, to);
}

void trial_print_output(const struct hunt *hunt)
{
	int fd = files_open(O_RDONLY, "%s/" KEPT_OUTPUT, hunt->directory);
	off_t size = lseek(fd, 0, SEEK_END);
	char text[SHOWN_OUTPUT_BYTES + 1] = "";
	ssize_t length = pread(fd, text, SHOWN_OUTPUT_BYTES, MAX_OF(size - SHOWN_OUTPUT_BYTES, 0));
	char *start = text + MAX_OF(length - 1, 0);
	char *line;

	close(fd);
	for (unsigned lines = 0;
	     start > text && (start[-1] != '\n' || ++lines < SHOWN_OUTPUT_LINES);)
		start--;
	if (length > 0)
		log_warn("hunt: the run's output ended with:");
	while ((line = strsep(&start, "\n")) && (start || line[0])) {
		fputs("    ", stderr);
		quoting_write_plain(line, stderr);
		fputc('\n', stderr);
	}
}

int hunt_refuse_unsteady_program(const struct hunt *hunt)
{
	trial_keep_output(hunt);
	trial_print_output(hunt);
	log_warn("the program fails with no fault at all, although its first run passed; it has a "
		 "race, or one run leaves something behind that stops the next");
	return EXIT_OWN_FAILURE;
}

void trial_print_replay(const struct hunt *hunt, const struct trial *trial,
			const struct trial_result *result)
{
	char timeout[sizeof("18446744073709551615s")];
	struct command_line line;

	if (!start_line(hunt, trial, &line))
		return;
	/* Other runs on the fabric would change its processes' slots, which some faults go by. */
	if (has_own_fabric(hunt)) {
		files_path(line.fabric, "hunt-%s", line.seed);
		add_option(&line, "--fabric", line.fabric);
	}
	/* It is longer than a run that passes could take. */
	snprintf(timeout, sizeof(timeout), "%" PRIu64 "s",
		 MIN_OF(result->took_ns / NS_PER_S + 2, 3600));
	if (result->has_hung && !hunt->options->time_limit_ns)
		add_option(&line, "--timeout", timeout);
	end_line(hunt, &line);
	for (size_t i = 0; i < line.count; i++) {
		quoting_write_word(line.words[i], stdout);
		putchar(i + 1 < line.count ? ' ' : '\n');
	}
	free(line.words);
}
