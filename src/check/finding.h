/* Findings, each printed in one write, and once for each site. Nothing here needs a lock. */
#pragma once

#include <stdbool.h>

#include "check/rules.h"
#include "check/stack.h"
#include "util/user_error.h"

struct finding {
	enum rule rule;
	bool is_only_a_note;      /* a note, even if breaking the rule is an error */
	const struct stack *site; /* of the call that it is about; may be NULL */
	const void *variant;      /* what else sets it apart from the rule's other findings */
	struct user_error what;
	/* A second call that had a part in it, such as "deregistered". */
	const char *other_deed;
	const struct stack *other_site;
};

/* True only the first time that it is asked about such a finding. `what` may still be empty. */
bool finding_is_new(const struct finding *finding);

/* An error also fails the run. Keeps errno. */
void finding_print(const struct finding *finding);

static inline void finding_report(const struct finding *finding)
{
	if (finding_is_new(finding))
		finding_print(finding);
}

#define finding_add(finding, ...) user_error_append(&(finding)->what, __VA_ARGS__)
