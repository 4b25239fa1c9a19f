/*
 * Findings. A process sends each to the `verbsim` command, once for each call site. The command
 * adds source lines, applies --error and --ignore, and answers with the text for the process to
 * print. Nothing here needs a lock.
 *
 * The message is a list of fields, each ended by FINDING_SEPARATOR: first those of enum
 * finding_field, and then the call stacks. A stack is a field that says what the call did, and a
 * field for each frame: '#', a hexadecimal offset, a space, and the path of the program or library.
 */
#pragma once

#include <stdbool.h>

#include "check/rules.h"
#include "check/stack.h"
#include "rundir/config.h"
#include "util/user_error.h"

#define FINDING_SEPARATOR '\x1f'

enum finding_field {
	FINDING_FIELD_KIND,
	FINDING_FIELD_SEVERITY, /* "error" or "note" */
	FINDING_FIELD_CAUSE, /* "known" if the message names it, so that no rule need be recited */
	FINDING_FIELD_PID,
	FINDING_FIELD_PROGRAM,
	FINDING_FIELD_HOST, /* empty without --hosts */
	FINDING_FIELD_MESSAGE,
	FINDING_FIELD_COUNT,
};

struct finding {
	enum rule rule;
	bool is_only_a_note; /* report as a note, even if the rule is an error */
	bool names_cause;
	const struct stack *site; /* the call that the finding is about; may be NULL */
	const void *variant;      /* distinguishes findings with the same rule and site */
	struct user_error what;
	/* A second call that was involved: what it did, such as "deregistered", and its site. */
	const char *other_action;
	const struct stack *other_site;
	const struct stack *unmap_site;
};

/* Until this is called, no finding is new. `host` is a name that lasts, or "". */
void findings_start(const struct fabric_config *fabric, const char *host);

/* True only the first time for each rule, site, variant and severity. `what` may be empty. */
bool finding_is_new(const struct finding *finding);

/* Keeps errno. */
void finding_print(const struct finding *finding);

static inline void finding_report(const struct finding *finding)
{
	if (finding_is_new(finding))
		finding_print(finding);
}

/* Tells the command what this process waits for. It reports that if the whole run is waiting. */
void finding_offer(const struct finding *finding);

#define finding_add(finding, ...) user_error_append(&(finding)->what, __VA_ARGS__)
