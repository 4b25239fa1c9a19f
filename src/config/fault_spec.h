/* The text of `--fault KIND=VALUE[,KIND=VALUE...]`. */
#pragma once

#include <stdio.h>

#include "config/word.h"
#include "fabric/config.h"

/* Sets the kinds that `spec` names and leaves the rest. Returns 0 or -EINVAL with a complaint. */
int fault_spec_parse(struct word spec, struct fault_config *faults, struct complaint *complaint);

/* Writes every kind, as fault_spec_parse() reads them. */
void fault_spec_write(const struct fault_config *faults, FILE *out);

/* Writes a line of help for each kind. */
void fault_spec_write_help(FILE *out);

/* Whether the seed makes any difference. */
bool fault_spec_is_random(const struct fault_config *faults);
