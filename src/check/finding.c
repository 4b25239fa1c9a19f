#include "check/finding.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "check/marks.h"
#include "check/modules.h"
#include "observe/trace.h"
#include "rundir/messages.h"
#include "util/caller_state.h"
#include "util/clock.h"
#include "util/log.h"

struct seen {
	struct seen *next;
	const struct stack *site;
	const void *variant;
	bool is_only_a_note;
};

/* These lists only grow, at the front. */
static _Atomic(struct seen *) seen_by_rule[RULE_COUNT];

static const struct fabric_config *fabric;
static const char *host_name;

void findings_start(const struct fabric_config *run_fabric, const char *host)
{
	fabric = run_fabric;
	host_name = host;
}

bool finding_is_new(const struct finding *finding)
{
	_Atomic(struct seen *) *list = &seen_by_rule[finding->rule];
	struct seen *seen;

	if (!fabric)
		return false;
	for (seen = *list; seen; seen = seen->next)
		if (seen->site == finding->site && seen->variant == finding->variant &&
		    seen->is_only_a_note == finding->is_only_a_note)
			return false;
	seen = malloc(sizeof(*seen));
	if (!seen)
		return true;
	*seen = (struct seen){ NULL, finding->site, finding->variant, finding->is_only_a_note };
	while (!atomic_compare_exchange_weak(list, &seen->next, seen))
		continue;
	return true;
}

static bool is_error(const struct finding *finding)
{
	return rule_texts[finding->rule].is_error && !finding->is_only_a_note;
}

static void put_field(const char *text, FILE *out)
{
	for (; *text; text++)
		fputc(*text == FINDING_SEPARATOR ? '?' : *text, out);
	fputc(FINDING_SEPARATOR, out);
}

static void put_stack(const char *action, const struct stack *stack, const char *program, FILE *out)
{
	if (stack)
		put_field(action, out);
	for (unsigned i = 0; stack && i < stack->depth; i++) {
		/* A return address may already belong to the next line, or the next function. */
		const struct module module = module_at(stack->returns[i] - 1);

		if (!module.path || module_is_verbsims(module.address))
			continue;
		fprintf(out, "#%" PRIxPTR " ", module.address - module.base);
		put_field(module.path[0] ? module.path : program, out);
	}
}

/* Returns the message for the caller to free, or NULL. */
static char *compose(const struct finding *finding)
{
	char *program = realpath("/proc/self/exe", NULL);
	const char *path = program ? program : program_invocation_name;
	char *text = NULL;
	size_t length;
	FILE *out = open_memstream(&text, &length);

	if (out) {
		put_field(rule_texts[finding->rule].name, out);
		put_field(is_error(finding) ? "error" : "note", out);
		put_field(finding->names_cause ? "known" : "", out);
		fprintf(out, "%d%c", getpid(), FINDING_SEPARATOR);
		put_field(program_invocation_short_name, out);
		put_field(host_name, out);
		put_field(finding->what.text, out);
		put_stack("called", finding->site, path, out);
		put_stack(finding->other_action, finding->other_site, path, out);
		put_stack("unmapped", finding->unmap_site, path, out);
		fclose(out);
	}
	free(program);
	return text;
}

/* For a process that has outlived the command, or has no descriptor left to reach it with. */
static void print_alone(const struct finding *finding)
{
	if (is_error(finding))
		mark_make(MARK_FAILED);
	log_warn("%s [%s] in process %d: %s", is_error(finding) ? "error" : "note",
		 rule_texts[finding->rule].name, getpid(), finding->what.text);
}

void finding_print(const struct finding *finding)
{
	struct caller_state caller = caller_state_save();
	const struct trace_record mark = { .kind = TRACE_FINDING,
					   .time_ns = clock_now_ns(),
					   .qpn = TRACE_NO_QP };
	char *message = compose(finding);
	char *answer = message ? run_message_ask(fabric, RUN_MESSAGE_FINDING, message) : NULL;

	/* The answer is empty for a finding that the command drops. */
	if (trace_file && (!answer || answer[0]))
		trace_add(mark, rule_texts[finding->rule].name);
	if (answer)
		(void)!write(STDERR_FILENO, answer, strlen(answer));
	else
		print_alone(finding);
	free(answer);
	free(message);
	caller_state_restore(caller);
}

void finding_offer(const struct finding *finding)
{
	struct caller_state caller = caller_state_save();
	char *message = compose(finding);

	if (message)
		run_message_tell(fabric, RUN_MESSAGE_WAITS, message);
	free(message);
	caller_state_restore(caller);
}
