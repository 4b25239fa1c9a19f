/*
 * Usage: churn_supervisor VERBSIM MEMBER MODEL local|udp SECONDS SEED
 *
 * Starts, stops and kills the runs of a churn, in the current directory. Phases with and without
 * packet faults take turns. After each comes a pause, in which the sessions end and the resources
 * in use are counted.
 */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "pair/must.h"
#include "runs.h"
#include "usage.h"
#include "util/bits.h"

#define TICK_NS (5 * NS_PER_MS)
#define LONGEST_PHASE_NS (15 * NS_PER_S)
#define USUAL_STOP_NS (100 * NS_PER_MS)
/* Longer than any transport waits for a silent peer. */
#define LONG_STOP_NS (3 * NS_PER_S)
#define LIVELY_NS (50 * NS_PER_MS)
#define STOP_CHANCE 0.02
#define KILL_CHANCE 0.04

static const char *const fault_mixes[] = {
	"loss=1%,dup=1%,reorder=5%",
	"loss=3%,corrupt=1%",
	"dup=20%,reorder=10%",
	"loss=0.2%,delay=100us",
};

static const char *const tally_names[TALLY_COUNT] = {
	[TALLY_BYTES] = "bytes compared",
	[TALLY_REQUESTS] = "requests checked",
	[TALLY_RALLIES] = "rallies of writes to a spinning target",
	[TALLY_SESSIONS] = "connections",
	[TALLY_CM_SESSIONS] = "of them by rdma_cm",
	[TALLY_TEARDOWNS] = "teardowns in flight",
	[TALLY_FAILED_REQUESTS] = "requests failed by a teardown or a death",
	[TALLY_TIMEOUTS] = "timeouts on a stalled peer",
	[TALLY_RUNS] = "runs started",
	[TALLY_FORKS] = "forks",
	[TALLY_STOPS] = "stops",
	[TALLY_KILLS] = "kills",
};

struct phase {
	const char *faults; /* or NULL */
	uint64_t length_ns;
	struct random mischief;
	struct random visitors; /* apart, so that the nth visitor is the same whenever it starts */
};

static void tick(void)
{
	nap(TICK_NS);
	runs_tend();
}

static void make_mischief(struct phase *phase)
{
	struct random *random = &phase->mischief;
	struct run *run = &runs[random_below(random, RUN_LIMIT)];
	bool stops = random_chance(random, STOP_CHANCE);
	bool kills = random_chance(random, KILL_CHANCE);
	uint64_t longest_ns = random_chance(random, 0.05) ? LONG_STOP_NS : USUAL_STOP_NS;
	uint64_t stop_ns = random_below(random, MIN_OF(longest_ns, phase->length_ns / 4));

	if (!run->group)
		return;
	if (stops && !run->resume_at_ns)
		run_stop(run, stop_ns);
	/* A run that makes no progress is not killed, since that could hide a hang. */
	if (kills && run->number >= SURVIVOR_COUNT &&
	    board->runs[run->number].progressed_at_ns + LIVELY_NS > clock_now_ns()) {
		run_kill(run);
		board->tallies[TALLY_KILLS]++;
	}
}

/* However slow the machine, a phase lasts until it has tested something. */
static void play(struct phase *phase)
{
	const _Atomic uint64_t *const musts[] = {
		&board->survivors[0].rounds,  &board->survivors[1].rounds,
		&board->tallies[TALLY_STOPS], &board->tallies[TALLY_KILLS],
		&board->tallies[TALLY_FORKS], &board->tallies[TALLY_TEARDOWNS],
	};
	uint64_t end_ns = clock_now_ns() + phase->length_ns;
	uint64_t before[ARRAY_SIZE(musts)];
	size_t grown = 0;

	for (size_t i = 0; i < ARRAY_SIZE(musts); i++)
		before[i] = *musts[i];
	runs_give_faults(phase->faults ? phase->faults : "clear");
	board->pause = 0;
	while (clock_now_ns() < end_ns || grown < ARRAY_SIZE(musts)) {
		for (struct run *run = runs + SURVIVOR_COUNT; run < runs + RUN_LIMIT; run++)
			if (!run->group)
				run_start(run, phase->faults, &phase->visitors);
		make_mischief(phase);
		tick();
		if (grown < ARRAY_SIZE(musts) && *musts[grown] > before[grown])
			grown++;
	}
}

static void await_end_from(struct run *first)
{
	for (struct run *run = first; run < runs + RUN_LIMIT; run++)
		while (run->group)
			tick();
}

/* Twice, since one survivor may call the other after that has been idle. */
static void pause_sessions(void)
{
	static unsigned pauses = 1;

	for (int pass = 0; pass < 2; pass++) {
		board->pause = ++pauses;
		await_end_from(runs + SURVIVOR_COUNT);
		for (unsigned i = 0; i < SURVIVOR_COUNT; i++)
			while (board->survivors[i].idle_in_pause != pauses || runs[i].resume_at_ns)
				tick();
	}
	runs_sweep();
}

static void conduct(uint64_t length_ns, struct random *random)
{
	uint64_t phases = 2 * ((length_ns - 1) / (2 * LONGEST_PHASE_NS) + 1);
	struct usage first;
	struct usage halfway;
	long heap_kib = 0;

	for (uint64_t i = 0; i < phases; i++) {
		struct phase phase = {
			.faults = i % 2 ? fault_mixes[i / 2 % ARRAY_SIZE(fault_mixes)] : NULL,
			.length_ns = length_ns / phases,
			.mischief = { random_next(random) },
			.visitors = { random_next(random) },
		};
		uint64_t requests = board->tallies[TALLY_REQUESTS];
		struct usage usage;

		play(&phase);
		pause_sessions();
		usage = usage_take();
		printf("%-26s %8" PRIu64 " requests; ", phase.faults ? phase.faults : "no faults",
		       board->tallies[TALLY_REQUESTS] - requests);
		usage_print(&usage);
		if (i == 0)
			first = usage;
		if (i <= phases / 2)
			halfway = usage;
		else if (phase.faults) /* only the first limit allows for the memory that faults
					  keep for each link */
			halfway.held[HOLDING_HEAP_KIB] += usage.held[HOLDING_HEAP_KIB] - heap_kib;
		heap_kib = usage.held[HOLDING_HEAP_KIB];
		usage_compare(AFTER_FIRST_PHASE, &first, &usage);
		usage_compare(HALFWAY, &halfway, &usage);
	}
}

int main(int argc, char **argv)
{
	uint64_t seconds = argc == 7 ? strtoull(argv[5], NULL, 0) : 0;
	struct random random;

	if (!seconds)
		errx(EXIT_FAILURE,
		     "usage: churn_supervisor VERBSIM MEMBER MODEL local|udp SECONDS SEED");
	setlinebuf(stdout);
	random.state = strtoull(argv[6], NULL, 0);
	board_map();
	snprintf(board->model, sizeof(board->model), "%s", argv[3]);
	board->is_udp = strcmp(argv[4], "udp") == 0;
	board->supervisor = getpid();
	board->pause = 1;
	runs_init(argv[1], argv[2]);
	for (unsigned i = 0; i < SURVIVOR_COUNT; i++) {
		run_start(&runs[i], NULL, &random);
		while (!board->survivors[i].pid)
			tick();
	}
	conduct(seconds * NS_PER_S, &random);
	board->is_over = true;
	await_end_from(runs);
	for (size_t i = 0; i < TALLY_COUNT; i++)
		printf("%14" PRIu64 " %s\n", board->tallies[i], tally_names[i]);
	return EXIT_SUCCESS;
}
