#include "runs.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pair/must.h"

enum {
	KILLED_STATUS = 128 + SIGKILL,
	COMMAND_SIZE = 512,
};

struct run runs[RUN_LIMIT];
static volatile sig_atomic_t is_interrupted;

/* The words hold no quotes, and the two paths come through the environment. */
static pid_t start_shell(const char *command)
{
	pid_t child = fork();

	if (child < 0)
		err(EXIT_FAILURE, "fork");
	/* In both, since either may run first. */
	setpgid(child, 0);
	if (child)
		return child;
	execl("/bin/sh", "sh", "-c", command, NULL);
	_exit(EXIT_FAILURE);
}

static int use_verbsim(const char *arguments)
{
	char command[COMMAND_SIZE];
	int status = 0;

	snprintf(command, sizeof(command), "timeout %" PRIu64 " \"$VERBSIM\" %s",
		 HANG_NS / NS_PER_S, arguments);
	waitpid(start_shell(command), &status, 0);
	return status;
}

static void list_threads(const struct run *run)
{
	char command[COMMAND_SIZE];

	snprintf(command, sizeof(command),
		 "ps -eL -o pgid,ppid,pid,tid,stat,time,wchan:24,comm | awk '$1 == %d'",
		 run->group);
	waitpid(start_shell(command), NULL, 0);
}

static void end_all(int status, void *unused)
{
	(void)unused;
	if (status)
		use_verbsim("stats --fabric ./fabric");
	for (struct run *run = runs; status && run < runs + RUN_LIMIT; run++)
		if (run->group)
			list_threads(run);
	if (status && getenv("SOAK_HOLD")) {
		warnx("process %d is holding the others for a debugger; end it with SIGTERM",
		      getpid());
		while (!is_interrupted)
			nap(NS_PER_S);
	}
	for (struct run *run = runs; run < runs + RUN_LIMIT; run++)
		if (run->group)
			kill(-run->group, SIGKILL);
	while (wait(NULL) > 0)
		continue;
}

static void on_interrupt(int number)
{
	is_interrupted = number;
}

void runs_init(const char *verbsim, const char *member)
{
	setenv("VERBSIM", verbsim, true);
	setenv("MEMBER", member, true);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	on_exit(end_all, NULL);
	signal(SIGINT, on_interrupt);
	signal(SIGTERM, on_interrupt);
	signal(SIGHUP, on_interrupt);
}

void run_start(struct run *run, const char *faults, struct random *random)
{
	unsigned index = (unsigned)(run - runs);
	bool survives = index < SURVIVOR_COUNT;
	unsigned visitor = (unsigned)(board->tallies[TALLY_RUNS]++ % (BOARD_RING - SURVIVOR_COUNT));
	unsigned host = survives ? index : (unsigned)random_below(random, HOST_COUNT);
	bool is_single_copy = survives || random_chance(random, 0.8);
	uint32_t seed = (uint32_t)random_next(random);
	char command[COMMAND_SIZE];

	*run = (struct run){ .number = survives ? index : SURVIVOR_COUNT + visitor };
	board->runs[run->number].is_doomed = false;
	board->runs[run->number].progressed_at_ns = clock_now_ns();
	snprintf(command, sizeof(command),
		 "%s exec \"$VERBSIM\" run --device %s --link %s --fabric ./fabric --addr %s "
		 "--stats %u.json --seed %u %s%s -- \"$MEMBER\" %u %u %u",
		 is_single_copy ? "" : "export VERBSIM_SINGLE_COPY=0;", board->model,
		 board->is_udp ? "udp" : "local", host_address(host), index, seed,
		 faults ? "--fault " : "", faults ? faults : "", run->number, host, seed);
	run->group = start_shell(command);
}

void run_stop(struct run *run, uint64_t for_ns)
{
	kill(-run->group, SIGSTOP);
	run->resume_at_ns = clock_now_ns() + for_ns;
	board->tallies[TALLY_STOPS]++;
}

void run_kill(struct run *run)
{
	board->runs[run->number].is_doomed = true;
	kill(-run->group, SIGKILL);
}

static bool may_end_so(const struct run *run, const siginfo_t *end)
{
	if (run->number < SURVIVOR_COUNT && !board->is_over)
		return false;
	if (end->si_code != CLD_EXITED)
		return board->runs[run->number].is_doomed;
	return end->si_status == EXIT_SUCCESS || end->si_status == KILLED_STATUS;
}

static void tend(struct run *run)
{
	siginfo_t end = { 0 };

	if (run->resume_at_ns && run->resume_at_ns <= clock_now_ns()) {
		kill(-run->group, SIGCONT);
		run->resume_at_ns = 0;
	} else if (!run->resume_at_ns && run->nudged_at_ns + NS_PER_S <= clock_now_ns()) {
		/* Linux gives a child that is being forked the SIGSTOP, but not the SIGCONT. */
		kill(-run->group, SIGCONT);
		run->nudged_at_ns = clock_now_ns();
	}
	waitid(P_PID, (id_t)run->group, &end, WEXITED | WNOHANG | WNOWAIT);
	if (!end.si_pid) {
		/*
		 * A session that still runs can print more about the hang, so its time limit ends
		 * first.
		 */
		if (board->runs[run->number].progressed_at_ns + 2 * HANG_NS < clock_now_ns())
			errx(EXIT_FAILURE, "run %u, process group %d, has hung", run->number,
			     run->group);
		return;
	}
	if (!may_end_so(run, &end))
		errx(EXIT_FAILURE, "run %u ended with %s %d", run->number,
		     end.si_code == CLD_EXITED ? "status" : "signal", end.si_status);
	run_kill(run);
	while (waitpid(-run->group, NULL, 0) > 0)
		continue;
	run->group = 0;
}

void runs_tend(void)
{
	if (board->has_failed || is_interrupted)
		errx(EXIT_FAILURE, is_interrupted ? "interrupted" : "a member has failed");
	for (struct run *run = runs; run < runs + RUN_LIMIT; run++)
		if (run->group)
			tend(run);
}

void runs_give_faults(const char *faults)
{
	char arguments[COMMAND_SIZE / 2];

	snprintf(arguments, sizeof(arguments),
		 "fault --fabric ./fabric %s >fault.log 2>&1 || ! cat fault.log", faults);
	if (use_verbsim(arguments))
		errx(EXIT_FAILURE, "`verbsim %s` failed", arguments);
}

void runs_sweep(void)
{
	if (use_verbsim("run --device efa --fabric ./fabric -- true"))
		errx(EXIT_FAILURE, "an empty run failed");
}
