#include "cli/hunt/errors.h"

#include <inttypes.h>
#include <signal.h>

#include "cli/commands.h"
#include "cli/json.h"
#include "config/device_faults.h"
#include "config/hosts.h"

#define NEVER ",nth=1000000000000"

enum {
	/* Of a verb that is called more often, the first calls are failed, and the last. */
	CONTROL_CALL_LIMIT = 32,
	DATA_CALL_LIMIT = 3,
	HOST_LIMIT = 2, /* later hosts nearly always run the same code */
};

struct search {
	struct hunt *hunt;
	char host[TRIAL_SPEC_SIZE]; /* the modifier, or empty */
	uint64_t tried;
};

enum finding {
	NOTHING,
	BUG,
	OUT_OF_RUNS,
	UNFIT_PROGRAM, /* it has failed with no fault */
};

static bool has_crashed(int exit_status)
{
	int number = exit_status - EXIT_BY_SIGNAL;

	return number == SIGSEGV || number == SIGBUS || number == SIGABRT || number == SIGILL ||
	       number == SIGFPE || number == SIGTRAP;
}

static void explain(const struct search *search, const struct trial *trial,
		    const struct trial_result *result, struct word fault, uint64_t nth)
{
	struct word kind = word_take(&fault, '=');

	trial_print_output(search->hunt);
	printf("The program %s: it wrongly assumes that ", result->has_hung ? "hangs" : "crashes");
	if (word_is(kind, "status"))
		printf("its request number %" PRIu64 " cannot complete with %.*s.\n", nth,
		       WORD_ARGS(fault));
	else
		printf("its call number %" PRIu64 " of %s%.*s() cannot fail.\n", nth,
		       strncmp(fault.start, "rdma_", strlen("rdma_")) == 0 ? "" : "ibv_",
		       WORD_ARGS(fault));
	puts("This command fails again:");
	trial_print_replay(search->hunt, trial, result);
}

static enum finding try_one(struct search *search, struct word fault, uint64_t nth)
{
	uint64_t limit = search->hunt->options->hunt.run_limit;
	static struct trial trial;
	struct trial_result result;
	char what[TRIAL_SPEC_SIZE];

	if (limit && search->tried == limit)
		return OUT_OF_RUNS;
	trial = (struct trial){ .seed = search->hunt->seed };
	trial_add(&trial, "%.*s,nth=%" PRIu64 "%s", WORD_ARGS(fault), nth, search->host);
	snprintf(what, sizeof(what), "run %" PRIu64, ++search->tried);
	result = trial_run(search->hunt, &trial);
	trial_show(what, &trial, &result);
	/* A busy machine can cause one stall. */
	if (result.has_hung)
		result = trial_run(search->hunt, &trial);
	if (!result.has_hung && !has_crashed(result.exit_status))
		return NOTHING;
	trial_keep_output(search->hunt);
	explain(search, &trial, &result, fault, nth);
	return BUG;
}

static uint64_t limit_for(struct word fault)
{
	struct user_error unused;
	struct fault_spec spec;

	fault_spec_parse(fault, &spec, &unused);
	if (spec.items[0].kind == FAULT_STATUS)
		return 1;
	return spec.items[0].verb < FAULT_CALL_COUNT ? DATA_CALL_LIMIT : CONTROL_CALL_LIMIT;
}

static enum finding try_each_occasion(struct search *search, const char *counted,
				      uint64_t occasions)
{
	const struct word fault = { counted, (int)strcspn(counted, ",") };
	uint64_t first_ones = MIN_OF(occasions, limit_for(fault));
	enum finding finding = NOTHING;

	for (uint64_t nth = 1; !finding && nth <= first_ones; nth++)
		finding = try_one(search, fault, nth);
	return finding || first_ones == occasions ? finding : try_one(search, fault, occasions);
}

/* Runs the program with faults that never fire, which counts the occasions of each. */
static enum finding try_batch(struct search *search, struct trial *batch)
{
	struct trial_result result;
	enum finding finding = NOTHING;
	const json_t *fault;
	json_t *report;
	size_t i;

	if (!batch->spec_count)
		return NOTHING;
	result = trial_run(search->hunt, batch);
	if (trial_has_failed(&result))
		result = trial_run(search->hunt, batch);
	if (trial_has_failed(&result))
		return UNFIT_PROGRAM;
	report = json_incref(result.report);
	json_array_foreach(json_object_get(report, "faults"), i, fault)
		if (!finding && strstr(text_at(fault, "spec"), NEVER))
			finding = try_each_occasion(search, text_at(fault, "spec"),
						    (uint64_t)integer_at(fault, "occasions"));
	json_decref(report);
	batch->spec_count = 0;
	return finding;
}

/* Leaves out a fault that the run's adapters do not take. */
static enum finding add_to_batch(struct search *search, struct trial *batch, const char *kind,
				 const char *name)
{
	static struct run_config config;
	struct user_error unused;
	struct fault_spec spec;

	memcpy(&config, &search->hunt->options->config, sizeof(config));
	config.has_call_faults = true;
	trial_add(batch, "%s=%s" NEVER "%s", kind, name, search->host);
	if (fault_spec_parse(word_from(batch->specs[batch->spec_count - 1]), &spec, &unused) ||
	    !fault_spec_find_devices(&spec, &config, &unused))
		batch->spec_count--;
	return batch->spec_count == TRIAL_FAULT_LIMIT ? try_batch(search, batch) : NOTHING;
}

static enum finding try_host(struct search *search)
{
	const struct fault_traits *traits = search->hunt->options->config.devices[0].model->faults;
	static struct trial batch;
	enum finding finding = NOTHING;

	for (size_t i = FAULT_CALL_COUNT; !finding && fault_verbs[i]; i++)
		finding = add_to_batch(search, &batch, "fail", fault_verbs[i]);
	for (size_t i = 0; !finding && i < FAULT_CALL_COUNT; i++)
		finding = add_to_batch(search, &batch, "fail", fault_verbs[i]);
	for (size_t i = 0; !finding && i < traits->status_count; i++)
		finding = add_to_batch(search, &batch, "status", traits->statuses[i].name);
	return finding ? finding : try_batch(search, &batch);
}

int hunt_with_errors(struct hunt *hunt)
{
	unsigned host_count = MIN_OF(hosts_in(&hunt->options->config), HOST_LIMIT);
	struct search search = { .hunt = hunt };
	enum finding finding = NOTHING;

	for (unsigned number = 0; !finding && number < host_count; number++) {
		if (host_count > 1)
			snprintf(search.host, sizeof(search.host), ",host=" HOST_PREFIX "%u",
				 number);
		finding = try_host(&search);
	}
	if (finding == UNFIT_PROGRAM)
		return hunt_refuse_unsteady_program(hunt);
	if (finding != BUG)
		printf("None of %" PRIu64 " failures made the program crash or hang%s.\n",
		       search.tried,
		       finding == OUT_OF_RUNS ? ", but --runs left some untried" : "");
	return finding == BUG;
}
