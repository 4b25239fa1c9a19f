/* What a user types, made from the grammar's own words and then perhaps damaged. */
#pragma once

#include "config/run_config.h"

/* Each is an allocation of exactly its size, which lasts until the input ends. */
char *fuzz_text(const char *format, ...) __attribute__((format(printf, 1, 2)));
char *fuzz_host(void);
char *fuzz_number(void);
char *fuzz_device_spec(void);
char *fuzz_fault_spec(void);

/* A refusal must say something. */
void assert_refuses_input(int err, const struct user_error *user_error);

/* The run must read back from its own text as the same run. */
void assert_run_survives_encoding(const struct run_config *run);
