/* Findings. Each is printed in one write, once for each call site. Nothing here needs a lock. */
#pragma once

#include <stdbool.h>

#include "check/rules.h"
#include "check/stack.h"
#include "util/user_error.h"

struct finding {
	enum rule rule;
	bool is_only_a_note;      /* report as a note, even if the rule is an error */
	const struct stack *site; /* the call that the finding is about; may be NULL */
	const void *variant;      /* distinguishes findings with the same rule and site */
	struct user_error what;
	/* A second call that was involved: what it did, such as "deregistered", and its site. */
	const char *other_action;
	const struct stack *other_site;
};

/* True only the first time for each rule, site, variant and severity. `what` may be empty. */
bool finding_is_new(const struct finding *finding);

/* Printing an error also marks the run as failed. Keeps errno. */
void finding_print(const struct finding *finding);

static inline void finding_report(const struct finding *finding)
{
	if (finding_is_new(finding))
		finding_print(finding);
}

#define finding_add(finding, ...) user_error_append(&(finding)->what, __VA_ARGS__)
