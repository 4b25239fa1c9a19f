#include "kernel/faults/verbs.h"

#include <errno.h>
#include <inttypes.h>
#include <strings.h>
#include <unistd.h>

#include "fault/spec.h"
#include "kernel/faults/injector.h"
#include "kernel/uverbs/object.h"
#include "util/log.h"

#define VERB_KINDS (FAULT_BIT(FAULT_FAIL) | FAULT_LIMIT_KINDS | FAULT_BIT(FAULT_FATAL))
#define REPORTED_IN(member) offsetof(struct ib_uverbs_query_device_resp, member)

static const struct object_limit {
	enum fault_kind kind;
	const char *verb;
	const struct object_type *type;
	size_t reported_offset; /* of a uint32_t */
} object_limits[] = {
	{ FAULT_MAX_PD, "alloc_pd", &pd_type, REPORTED_IN(max_pd) },
	{ FAULT_MAX_MR, "reg_mr", &mr_type, REPORTED_IN(max_mr) },
	{ FAULT_MAX_AH, "create_ah", &ah_type, REPORTED_IN(max_ah) },
	{ FAULT_MAX_CQ, "create_cq", &cq_type, REPORTED_IN(max_cq) },
	{ FAULT_MAX_SRQ, "create_srq", &srq_type, REPORTED_IN(max_srq) },
	{ FAULT_MAX_QP, "create_qp", &qp_type, REPORTED_IN(max_qp) },
};

/* The verb's index in fault_verbs, or -1. */
static int index_of(const char *name)
{
	for (int i = 0; fault_verbs[i]; i++)
		if (strcasecmp(fault_verbs[i], name) == 0)
			return i;
	return -1;
}

/* The command's index in fault_verbs, or -1 for a data path command, which cannot be failed. */
static int verb_of(const struct command_spec *spec)
{
	const char *space = strrchr(spec->name, ' ');

	if (spec->starts_context)
		return index_of("open_device");
	return index_of(space ? space + 1 : spec->name);
}

/* Only the verbs that release resources start with "de": dealloc, dereg, destroy and detach. */
static bool cleans_up(const char *verb)
{
	return strncmp(verb, "de", 2) == 0;
}

static uint64_t count_objects(const struct nic_config *config, const struct object_type *type)
{
	uint64_t count = 0;

	for (uint32_t handle = 0; handle < object_handles.size; handle++) {
		const struct object *object = object_of_handle(type, handle);

		count += object && object->context->config == config;
	}
	return count;
}

static int check_limits(const struct fault_set *faults, const char *verb,
			const struct command *command)
{
	for (size_t i = 0; i < ARRAY_SIZE(object_limits); i++) {
		const struct object_limit *row = &object_limits[i];
		uint64_t limit = fault_set_limit(faults, row->kind);

		if (fault_set_has(faults, row->kind) && strcmp(verb, row->verb) == 0 &&
		    count_objects(command->context->config, row->type) >= limit) {
			fault_set_count_refusal(faults, row->kind);
			return refuse(ENOMEM, "%s: --fault allows only %" PRIu64 " %ss", verb,
				      limit, row->type->name);
		}
	}
	return 0;
}

static int apply_fail_rule(struct fault_set *faults, int verb)
{
	const struct fault_rule *rule = fault_set_fire(faults, FAULT_FAIL, verb, NULL);

	return rule ? refuse((int)rule->amount, "%s: --fault fails this call", fault_verbs[verb])
		    : 0;
}

static int check_verb(struct fault_set *faults, int verb, const struct command *command)
{
	const char *name = fault_verbs[verb];
	int err;

	if ((command->context->is_broken || fault_set_has(faults, FAULT_FATAL)) && !cleans_up(name))
		return refuse(EIO, "%s: --fault has broken %s", name,
			      command->context->config->name);
	err = apply_fail_rule(faults, verb);
	return err ? err : check_limits(faults, name, command);
}

int verb_faults_check(const struct command_spec *spec, const struct command *command)
{
	const struct context *context = command->context;
	struct nic *nic = context->device.nic;
	struct fault_set *faults = nic ? nic->faults : injector_faults(context->config);
	int verb;
	int err;

	if (likely(!(faults->kinds_in_force & VERB_KINDS) && !context->is_broken))
		return 0;
	verb = verb_of(spec);
	err = verb < 0 ? 0 : check_verb(faults, verb, command);
	if (err && nic)
		nic->counters->value[COUNTER_FAULT_FAILED_VERBS]++;
	return err;
}

int verb_faults_check_cm(const char *name, const struct nic_config *config,
			 struct counters *counters)
{
	struct fault_set *faults = injector_faults(config);
	int verb = fault_set_has(faults, FAULT_FAIL) ? index_of(name) : -1;
	int err = verb < 0 ? 0 : apply_fail_rule(faults, verb);

	if (err && counters)
		counters->value[COUNTER_FAULT_FAILED_VERBS]++;
	return err;
}

void verb_faults_lower_limits(const struct fault_set *faults,
			      struct ib_uverbs_query_device_resp *attr)
{
	for (size_t i = 0; i < ARRAY_SIZE(object_limits); i++) {
		uint32_t *reported = (uint32_t *)((char *)attr + object_limits[i].reported_offset);
		uint64_t limit = fault_set_limit(faults, object_limits[i].kind);

		*reported = (uint32_t)MIN_OF(*reported, limit);
	}
}
