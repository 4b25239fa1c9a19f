/* The findings of a run, as its processes send them (check/finding.h) and as the report has them.
 */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "cli/run_options.h"

struct findings {
	const struct run_options *options;
	json_t *by_key; /* in the order of their first arrival */
	/*
	 * The notes that libraries such as libfabric cause when they probe an adapter. They matter
	 * only if the program then fails.
	 */
	json_t *probes;
};

void findings_init(struct findings *findings, const struct run_options *options);

/* Gives an object for a message, which it overwrites, or NULL if that is malformed. */
json_t *finding_parse(char *message);

/* Applies --error and --ignore, and keeps the finding. Returns whether it should be printed now. */
bool findings_add(struct findings *findings, json_t *finding);

/* A new array of them, the errors first. */
json_t *findings_list(const struct findings *findings, bool has_failed);

/* A copy of such an array, with one note in place of those that differ only in outer frames. */
json_t *findings_abridge(const json_t *list);

bool findings_have_error(const struct findings *findings);

/* The whole finding, with its rule and its stacks. */
void finding_print_fully(const json_t *finding, FILE *out);

/* Without a newline: its process, its place in the source, and its message. */
void finding_print_briefly(const json_t *finding, FILE *out);
