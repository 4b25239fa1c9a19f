/*
 * Usage: sweep MODEL verbs|rdma_cm CALLS_PER_SITE [checked]
 *
 * Runs a scenario once, to learn which calls verbsim makes in it. Then, for each site and for each
 * of its first so many calls, a new process runs it with that call failing. The scenario must come
 * to its end, at the second attempt at worst, and leave what it leaves when nothing fails.
 */
#include <dlfcn.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pair/must.h"
#include "stress/lifecycle/points.h"
#include "stress/lifecycle/scenarios.h"
#include "support/process_usage.h"
#include "util/bits.h"

enum {
	EXIT_NOT_REACHED = 3,
	HANG_S = 45,
	SECONDS_TO_REST = 4,
	POLLS_PER_SECOND = 64,
};

#define SETTLING_NS (2 * NS_PER_S)

struct holdings {
	long blocks;
	long pages;
	long descriptors;
	long threads;
};

/* What the first process leaves for the others. */
static struct {
	struct survey survey;
	struct holdings holdings;
} * shared;

/* --check keeps each call stack that it has met, so the count of heap blocks then says nothing. */
static bool is_checked;
static void (*run_scenario)(void *scenario);
static struct scenario scenario = { .rounds = 1, .sleeps = true };

static void live(void)
{
	if (!scope_run(run_scenario, &scenario))
		scope_run(run_scenario, &scenario);
	points_stop();
}

/* rdma_cm keeps its adapters open, and each connection for some seconds. Polls run the timers. */
static void let_time_pass(void *context)
{
	struct ibv_cq *cq = MAKE(ibv_create_cq(context, 1, NULL, NULL, 0), ibv_destroy_cq);
	struct ibv_wc wc;

	for (int second = 0; second < SECONDS_TO_REST; second++) {
		points_skip_a_second();
		for (int i = 0; i < POLLS_PER_SECOND; i++)
			ibv_poll_cq(cq, 1, &wc);
	}
}

static struct holdings count_at_rest(void)
{
	if (scenario.contexts[0])
		scope_run(let_time_pass, scenario.contexts[0]);
	return (struct holdings){ is_checked ? 0 : points_live_blocks(), points_mapped_pages(),
				  count_descriptors(), count_threads() };
}

/* It may take a moment: even a thread that has been joined is still listed. */
static void expect_at_most(struct holdings usual)
{
	uint64_t deadline_ns = clock_now_ns() + SETTLING_NS;
	struct holdings held;

	do {
		held = count_at_rest();
		if (held.blocks <= usual.blocks && held.pages <= usual.pages &&
		    held.descriptors <= usual.descriptors && held.threads <= usual.threads)
			return;
		sched_yield();
	} while (clock_now_ns() < deadline_ns);
	errx(EXIT_FAILURE, "leaked %ld blocks, %ld pages, %ld descriptors and %ld threads",
	     held.blocks - usual.blocks, held.pages - usual.pages,
	     held.descriptors - usual.descriptors, held.threads - usual.threads);
}

/* The first run may leave caches behind. The second must add nothing to them. */
static int survey(void)
{
	points_survey(&shared->survey);
	live();
	count_at_rest();
	shared->holdings = count_at_rest();
	shared->holdings.threads = scenario.contexts[0] ? 2 : 1;
	live();
	expect_at_most(shared->holdings);
	return EXIT_SUCCESS;
}

static int fail_once(const struct site *site, unsigned number)
{
	scope_injected_errno = points_injected_errno;
	points_aim(site, number);
	live();
	expect_at_most(shared->holdings);
	return points_injected_errno() ? EXIT_SUCCESS : EXIT_NOT_REACHED;
}

/* Without a site, it records the sites and fails no call. Returns a wait status. */
static int run_child(const struct site *site, unsigned number, int log)
{
	pid_t child = fork();
	int status;

	if (child == 0) {
		alarm(HANG_S);
		if (site && (dup2(log, STDERR_FILENO) < 0 || close(log)))
			err(EXIT_FAILURE, "cannot keep a log");
		exit(site ? fail_once(site, number) : survey());
	}
	if (child < 0 || waitpid(child, &status, 0) < 0)
		err(EXIT_FAILURE, "cannot run a child");
	return status;
}

static void report(const struct site *site, unsigned number, int status, int log)
{
	char text[4096];
	ssize_t size = pread(log, text, sizeof(text), 0);
	Dl_info place;

	dprintf(STDOUT_FILENO, "FAILED with %s() number %u failing: %s\n%.*s", site->function,
		number, WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "",
		(int)MAX_OF(size, 0), text);
	for (int i = 0; i < SITE_FRAME_LIMIT && dladdr(site->frames[i], &place); i++)
		dprintf(STDOUT_FILENO, "  addr2line -fipse %s %#tx\n", place.dli_fname,
			(char *)site->frames[i] - 1 - (char *)place.dli_fbase);
}

struct tally {
	unsigned survived;
	unsigned not_reached;
	unsigned failed;
};

static void try_site(const struct site *site, unsigned calls, struct tally *tally)
{
	for (unsigned number = 0; number < calls; number++) {
		int log = memfd_create("log", MFD_CLOEXEC);
		int status = run_child(site, number, log);

		if (status == 0) {
			tally->survived++;
		} else if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_NOT_REACHED) {
			tally->not_reached++;
		} else {
			report(site, number, status, log);
			tally->failed++;
			calls = 0;
		}
		close(log);
	}
}

int main(int argc, char **argv)
{
	struct tally tally = { 0 };
	unsigned calls_per_site;

	if (argc != 4 && argc != 5)
		errx(EXIT_FAILURE, "usage: sweep MODEL verbs|rdma_cm CALLS_PER_SITE [checked]");
	is_checked = argc == 5;
	scenario.traits = traits_of(argv[1]);
	run_scenario = strcmp(argv[2], "verbs") == 0 ? verbs_scenario : rdma_cm_scenario;
	calls_per_site = (unsigned)strtoul(argv[3], NULL, 10);
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	points_prepare();
	if (shared == MAP_FAILED || run_child(NULL, 0, -1))
		errx(EXIT_FAILURE, "the scenario fails by itself");
	for (const struct site *site = shared->survey.sites; site->calls; site++)
		try_site(site, MIN_OF(site->calls, calls_per_site), &tally);
	printf("%s %s: %u sites; %u failures survived, %u not; %u calls did not come again\n",
	       argv[1], argv[2], shared->survey.count, tally.survived, tally.failed,
	       tally.not_reached);
	/* Which thread makes a call, and so its site, can depend on timing; but most do not. */
	return tally.failed || tally.survived <= tally.not_reached ? EXIT_FAILURE : EXIT_SUCCESS;
}
