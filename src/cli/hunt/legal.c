#include "cli/hunt/legal.h"

#include <inttypes.h>

#include "cli/json.h"
#include "util/bits.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/random.h"

/* Roughly what one fault may add to a run. */
#define ADDED_TIME_US 500000
#define CONFIRMING_LIMIT_NS (8 * NS_PER_S)
#define STRENGTHENING_LIMIT_NS (12 * NS_PER_S)
#define CONTROL_LIMIT_NS (3 * NS_PER_S)

enum {
	DEFAULT_RUNS = 32,
	CONFIRMING_RUNS = 12,
	/* A hang counts only if it recurs this often. Further runs then get less time to stall. */
	PATIENT_RUNS = 2,
	IMPATIENCE = 3,
	CONTROL_RUNS = 12,
	LEVEL_COUNT = 4,
	LONG_PAUSE_LEVEL = 2,
	FIRST_PLAN_STEP = 1,
	VARIATION_LIMIT = 64,
};

enum behaviour {
	LATE_READ,
	SRD_REORDER,
	LATE_ACK,
	LATE_ARM,
	SLOW,
	SKEW,
	LOSS,
	DUP,
	BEHAVIOUR_COUNT,
};

/* Each completes "The program wrongly assumes that". */
static const char *const assumptions[BEHAVIOUR_COUNT] = {
	[LATE_READ] = "a request is carried out as soon as it is posted; the adapter may read its "
		      "buffer, and send it, at any time until its completion",
	[SRD_REORDER] =
		"SRD keeps order; its messages, and the parts of one large write, may arrive "
		"in any order",
	[LATE_ACK] =
		"a send completes at once; its completion may come late, even after the peer's "
		"reply",
	[LATE_ARM] =
		"no completion comes between a poll and arming the CQ; poll again after arming",
	[SLOW] = "its peer keeps up; the peer may be late to post a receive, or to take what was "
		 "written to it",
	[SKEW] = "packets arrive at once, or that different QPs keep order; only the requests of "
		 "one connected QP are ordered",
	[LOSS] = "every packet arrives at its first try; a lost one is read from its buffer again "
		 "and comes late, on SRD even after those that followed it",
	[DUP] = "no packet arrives twice; a repeated read is served again, with the bytes of that "
		"time",
};

/* What decides a trial's faults. */
struct plan {
	uint32_t behaviours; /* a bit for each */
	uint64_t seed;
	unsigned level; /* higher ones have longer delays, and hit more packets */
};

struct search {
	struct hunt *hunt;
	uint32_t possible; /* the behaviours that the program has not shown to be irrelevant */
	uint64_t occasions[BEHAVIOUR_COUNT];
};

static bool has(uint32_t behaviours, unsigned behaviour)
{
	return behaviours >> behaviour & 1;
}

/* Long pauses are kept to a stretch of the program's calls: the first ones, or some later. */
static void add_pause(struct trial *trial, const char *name, uint64_t pause_us, uint64_t occasions,
		      struct random *random)
{
	uint64_t count = MAX_OF(ADDED_TIME_US / pause_us, 4);
	uint64_t first = occasions > count && random_below(random, 2)
				 ? 1 + random_below(random, occasions - count + 1)
				 : 1;
	char nth[TRIAL_SPEC_SIZE] = "";

	if (first > 1)
		snprintf(nth, sizeof(nth), ",nth=%" PRIu64, first);
	trial_add(trial, "%s=%" PRIu64 "us%s,count=%" PRIu64, name, pause_us, nth, count);
}

/*
 * The loss of a last packet costs a whole timeout, so there are only a few. At higher levels the
 * sender learns of them late, so that even a thread that seldom runs sees the gap.
 */
static void add_loss(struct trial *trial, unsigned level)
{
	char late_ack[TRIAL_SPEC_SIZE] = "";

	if (level)
		snprintf(late_ack, sizeof(late_ack), ",late_ack=%ums", 4U << level);
	trial_add(trial, "loss=%u%%%s,recoverable,count=60", 5 + 5 * level, late_ack);
}

/* Each behaviour has its own random choices, so leaving one out does not change the others. */
static void add_behaviour(const struct search *search, const struct plan *plan,
			  enum behaviour behaviour, struct trial *trial)
{
	struct random random = { random_mix(plan->seed, behaviour) };
	uint64_t occasions = search->occasions[behaviour];
	uint64_t pause_us = UINT64_C(2000) << 2 * plan->level;
	uint64_t delay_us = MIN_OF(MAX_OF(ADDED_TIME_US / search->hunt->packets, 30), 2000)
			    << plan->level;

	switch (behaviour) {
	case LATE_READ:
		add_pause(trial, "late_read", pause_us, occasions, &random);
		break;
	case SRD_REORDER:
		trial_add(trial, "reorder=%u%%,qp=SRD", 30 + 10 * plan->level);
		break;
	case LATE_ACK:
		trial_add(trial, "late_ack=%" PRIu64 "us,recoverable", delay_us);
		break;
	case LATE_ARM:
		add_pause(trial, "late_arm", pause_us, occasions, &random);
		break;
	case SLOW:
		/* The few long pauses come first, while the peer still has all its work to do. */
		add_pause(trial, "slow", 4 * pause_us,
			  plan->level == LONG_PAUSE_LEVEL ? 0 : occasions, &random);
		break;
	case SKEW:
		trial_add(trial, "skew=%" PRIu64 "us,recoverable", delay_us);
		break;
	case LOSS:
		add_loss(trial, plan->level);
		break;
	default:
		trial_add(trial, "dup=%u%%,recoverable", 20 + 20 * plan->level);
		break;
	}
}

static void make_trial(const struct search *search, const struct plan *plan, struct trial *trial)
{
	trial->spec_count = 0;
	trial->seed = plan->seed;
	for (enum behaviour behaviour = 0; behaviour < BEHAVIOUR_COUNT; behaviour++)
		if (has(plan->behaviours, behaviour))
			add_behaviour(search, plan, behaviour, trial);
}

/* Learns how many occasions each behaviour has, and drops one that has none. */
static void learn(struct search *search, const struct plan *plan, const json_t *report)
{
	const json_t *faults = json_object_get(report, "faults");
	size_t index = json_array_size(faults) - (size_t)__builtin_popcount(plan->behaviours);

	for (enum behaviour behaviour = 0; faults && behaviour < BEHAVIOUR_COUNT; behaviour++) {
		if (!has(plan->behaviours, behaviour))
			continue;
		search->occasions[behaviour] =
			MAX_OF(search->occasions[behaviour],
			       (uint64_t)integer_at(json_array_get(faults, index), "occasions"));
		index++;
		if (!search->occasions[behaviour] && behaviour != SLOW)
			search->possible &= ~(1U << behaviour);
	}
}

static struct trial_result try_plan(struct search *search, const struct plan *plan,
				    const char *what)
{
	static struct trial trial;
	struct trial_result result;

	make_trial(search, plan, &trial);
	result = trial_run(search->hunt, &trial);
	if (what)
		trial_show(what, &trial, &result);
	if (trial_has_failed(&result))
		trial_keep_output(search->hunt);
	return result;
}

static bool still_fails(struct search *search, struct plan *plan, uint32_t behaviours,
			struct trial_result *failure)
{
	const struct plan smaller = { behaviours, plan->seed, plan->level };
	struct trial_result result = try_plan(search, &smaller, "shrinking");

	if (!trial_has_failed(&result))
		return false;
	*plan = smaller;
	*failure = result;
	return true;
}

/* Tries each behaviour alone first, since a run that passes is quicker than one that hangs. */
static void shrink(struct search *search, struct plan *plan, struct trial_result *failure)
{
	for (unsigned i = 0; !is_pow2(plan->behaviours) && i < BEHAVIOUR_COUNT; i++)
		if (has(plan->behaviours, i))
			still_fails(search, plan, 1U << i, failure);
	for (unsigned i = 0; __builtin_popcount(plan->behaviours) > 2 && i < BEHAVIOUR_COUNT; i++)
		if (has(plan->behaviours, i))
			still_fails(search, plan, plan->behaviours & ~(1U << i), failure);
}

struct score {
	unsigned failures; /* in a row */
	bool is_steady;    /* no run passed */
};

static struct score confirm(struct search *search, const struct plan *plan,
			    struct trial_result *failure)
{
	uint64_t deadline_ns = clock_now_ns() + CONFIRMING_LIMIT_NS;
	uint64_t stall_ns = search->hunt->stall_ns;
	struct score score = { 0, true };

	while (score.is_steady && score.failures < CONFIRMING_RUNS &&
	       (score.failures < PATIENT_RUNS || clock_now_ns() < deadline_ns)) {
		struct trial_result result = try_plan(search, plan, NULL);

		score.is_steady = trial_has_failed(&result);
		score.failures += score.is_steady;
		if (score.is_steady && score.failures <= PATIENT_RUNS)
			*failure = result;
		if (score.failures == PATIENT_RUNS)
			search->hunt->stall_ns =
				MAX_OF(stall_ns / IMPATIENCE, search->hunt->first_ns);
	}
	search->hunt->stall_ns = stall_ns;
	return score;
}

/*
 * The next level up comes first, since it leaves a margin, and then the plan itself. After that,
 * other levels and seeds alternate with each behaviour alone: a race may have failed by chance
 * under a fault that has nothing to do with it.
 */
static struct plan vary(const struct plan *first, unsigned step)
{
	unsigned n = step / 2;

	if (step <= FIRST_PLAN_STEP)
		return (struct plan){ first->behaviours, first->seed, first->level + (step == 0) };
	if (step % 2)
		return (struct plan){ 1U << (n - 1) % BEHAVIOUR_COUNT,
				      first->seed + (n - 1) / BEHAVIOUR_COUNT, 1 };
	return (struct plan){ first->behaviours, first->seed + (n + 1) / LEVEL_COUNT,
			      (first->level + n + 1) % LEVEL_COUNT };
}

/* Looks for a plan that fails every time. */
static struct score steady(struct search *search, struct plan *plan, struct trial_result *failure)
{
	uint64_t deadline_ns = clock_now_ns() + STRENGTHENING_LIMIT_NS;
	const struct plan first = *plan;
	struct score best = { 0 };

	/* However slow the program is, the plan that first failed gets its turn. */
	for (unsigned step = 0; !best.is_steady && step < VARIATION_LIMIT &&
				(step <= FIRST_PLAN_STEP || clock_now_ns() < deadline_ns);
	     step++) {
		const struct plan next = vary(&first, step);
		struct trial_result result = *failure;
		struct score score;

		if (next.behaviours & ~search->possible)
			continue;
		score = confirm(search, &next, &result);
		if (!score.is_steady && score.failures <= best.failures)
			continue;
		best = score;
		*plan = next;
		*failure = result;
	}
	return best;
}

/*
 * Whether the faults are not to blame. If they fail every time, one run that passes without them
 * shows that they are. If not, one run that fails without them shows that they need not be.
 */
static bool fails_without_faults(struct hunt *hunt, struct score score)
{
	uint64_t deadline_ns = clock_now_ns() + CONTROL_LIMIT_NS;
	static const struct trial no_faults;

	for (unsigned run = 0;
	     run < CONTROL_RUNS && (run < PATIENT_RUNS || clock_now_ns() < deadline_ns); run++) {
		struct trial_result result = trial_run(hunt, &no_faults);

		if (trial_has_failed(&result) != score.is_steady)
			return !score.is_steady;
	}
	return score.is_steady;
}

static void explain(const struct search *search, const struct plan *plan,
		    const struct trial_result *failure, struct score score)
{
	static struct trial trial;
	unsigned index = 0;

	make_trial(search, plan, &trial);
	trial_print_output(search->hunt);
	printf("The program %s under what real hardware may legally do.\n",
	       failure->has_hung ? "hangs" : "fails");
	for (unsigned i = 0; i < BEHAVIOUR_COUNT; i++)
		if (has(plan->behaviours, i))
			printf("Under %s, it wrongly assumes that %s.\n", trial.specs[index++],
			       assumptions[i]);
	if (score.is_steady)
		printf("This command fails again, as it did in all of %u further runs:\n",
		       score.failures);
	else
		puts("This command fails again, but not every time:");
	trial_print_replay(search->hunt, &trial, failure);
}

/* Returns the exit status, which is 0 for a hang that does not recur: a busy machine causes some.
 */
static int pursue(struct search *search, struct plan plan, struct trial_result failure)
{
	bool has_hung = failure.has_hung;
	struct score score;

	shrink(search, &plan, &failure);
	log_warn("hunt: looking for a command that fails every time");
	score = steady(search, &plan, &failure);
	if (has_hung && failure.has_hung && score.failures < PATIENT_RUNS) {
		log_warn("hunt: the hang did not recur, and is put down to the machine's load");
		return 0;
	}
	if (fails_without_faults(search->hunt, score))
		return hunt_refuse_unsteady_program(search->hunt);
	explain(search, &plan, &failure, score);
	return 1;
}

/* First each behaviour alone, twice; then long pauses; then mixtures, half of them stronger. */
static struct plan next_plan(const struct search *search, unsigned *singles, uint64_t seed)
{
	struct random random = { seed };
	struct plan plan = { .seed = seed };

	while (*singles < 2 * BEHAVIOUR_COUNT && !plan.behaviours)
		plan.behaviours = search->possible & 1U << (*singles)++ % BEHAVIOUR_COUNT;
	/* So that each of two peers is the first to be slow in one of the two rounds. */
	if (plan.behaviours == 1U << SLOW)
		plan.seed = (seed & ~UINT64_C(1)) | (*singles > BEHAVIOUR_COUNT);
	if (plan.behaviours)
		return plan;
	/* A peer that is slow anyway, as on a busy machine, overtakes only in a long pause. */
	if (*singles < 2 * BEHAVIOUR_COUNT + 2)
		return (struct plan){ 1U << SLOW, (seed & ~UINT64_C(1)) | (*singles)++ % 2,
				      LONG_PAUSE_LEVEL };
	plan.level = (unsigned)random_below(&random, 2);
	while (!plan.behaviours)
		plan.behaviours = search->possible & (uint32_t)random_next(&random);
	return plan;
}

int hunt_with_legal_faults(struct hunt *hunt)
{
	uint64_t limit =
		hunt->options->hunt.run_limit ? hunt->options->hunt.run_limit : DEFAULT_RUNS;
	struct search search = { hunt, (1U << BEHAVIOUR_COUNT) - 1, { 0 } };
	uint32_t features = 0;
	unsigned singles = 0;
	unsigned stalls = 0;

	for (unsigned i = 0; i < hunt->options->config.device_count; i++)
		features |= hunt->options->config.devices[i].model->features;
	if (!(features & NIC_HAS(SRD)))
		search.possible &= ~(1U << SRD_REORDER);
	for (uint64_t run = 1; run <= limit; run++) {
		const struct plan plan =
			next_plan(&search, &singles, (uint32_t)random_mix(hunt->seed, run));
		char what[TRIAL_SPEC_SIZE];
		struct trial_result result;
		int status;

		snprintf(what, sizeof(what), "run %" PRIu64 " of %" PRIu64, run, limit);
		result = try_plan(&search, &plan, what);
		if (!trial_has_failed(&result)) {
			learn(&search, &plan, result.report);
			continue;
		}
		status = pursue(&search, plan, result);
		if (status)
			return status;
		stalls++;
	}
	if (stalls)
		printf("%" PRIu64 " of %" PRIu64
		       " runs passed. The others hung, but did not when repeated.\n",
		       limit - stalls, limit);
	else
		printf("All %" PRIu64 " runs passed.\n", limit);
	return 0;
}
