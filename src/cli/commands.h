/* The subcommands of verbsim. Each takes the part of argv that follows its own name. */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "util/log.h"
#include "util/user_error.h"

/* 125 to 127 mean what they do for env(1). Any status not listed here is the program's own. */
enum exit_status {
	EXIT_CHECK_FAILED = 66,
	EXIT_TIMED_OUT = 124,
	EXIT_OWN_FAILURE = 125,
	EXIT_CANNOT_EXECUTE = 126,
	EXIT_NOT_FOUND = 127,
	EXIT_BY_SIGNAL = 128, /* plus the signal's number */
};

/* Each returns an exit status. */
int command_run(char *const *arguments);
int command_pair(char *const *arguments);
int command_hunt(char *const *arguments);
int command_on(char *const *arguments);
int command_doctor(char *const *arguments);
int command_devices(char *const *arguments);
int command_stats(char *const *arguments);
int command_fault(char *const *arguments);
int command_demo(char *const *arguments);

static inline bool asks_for_help(const char *argument)
{
	return argument && (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0);
}

static inline int fail_with(const struct user_error *user_error)
{
	log_warn("%s", user_error->text);
	return EXIT_OWN_FAILURE;
}
