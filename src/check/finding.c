#include "check/finding.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "check/marks.h"
#include "util/caller_state.h"

struct seen {
	struct seen *next;
	const struct stack *site;
	const void *variant;
	bool is_only_a_note;
};

/* These lists only grow, at the front. */
static _Atomic(struct seen *) seen_by_rule[RULE_COUNT];

bool finding_is_new(const struct finding *finding)
{
	_Atomic(struct seen *) *list = &seen_by_rule[finding->rule];
	struct seen *seen;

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

static void print_site(const char *action, const struct stack *site, FILE *out)
{
	if (!site)
		return;
	fprintf(out, "  %s at:\n", action);
	stack_print(site, out);
}

static void compose(const struct finding *finding, FILE *out)
{
	const struct rule_text *text = &rule_texts[finding->rule];

	fprintf(out, "verbsim: %s [%s] in process %d: %s\n", is_error(finding) ? "error" : "note",
		text->name, getpid(), finding->what.text);
	if (text->rule)
		fprintf(out, "  rule: %s\n", text->rule);
	if (text->fix)
		fprintf(out, "  fix: %s\n", text->fix);
	print_site("called", finding->site, out);
	print_site(finding->other_action, finding->other_site, out);
}

void finding_print(const struct finding *finding)
{
	struct caller_state caller = caller_state_save();
	char *text = NULL;
	size_t length;
	FILE *out = open_memstream(&text, &length);

	if (is_error(finding))
		mark_make(MARK_FAILED);
	compose(finding, out ? out : stderr);
	if (out && fclose(out) == 0)
		(void)!write(STDERR_FILENO, text, length);
	free(text);
	caller_state_restore(caller);
}
