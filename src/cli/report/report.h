/* What a run has found, as one JSON document. The summary and the files of --report show it. */
#pragma once

#include "cli/report/findings.h"

/* All but "exit_status" and "findings". NULL without memory. */
json_t *report_gather(const struct run_options *options);

/* A few lines on standard error, if the run has anything to sum up. */
void report_print_summary(const json_t *report, const struct run_options *options);

/* As JUnit XML if `path` ends in .xml, and otherwise as JSON. Closes `fd`. Returns 0 or -errno. */
int report_write(const json_t *report, const char *path, int fd);
