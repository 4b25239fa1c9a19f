/* A run's report as JUnit XML: a test case for the program, for each finding and for each fault. */
#pragma once

#include <jansson.h>
#include <stdio.h>

void junit_write(const json_t *report, FILE *out);
