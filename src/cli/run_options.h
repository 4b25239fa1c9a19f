/* The arguments of `verbsim run`. */
#pragma once

#include "config/run_config.h"
#include "fault/spec.h"

enum {
	RUN_FAULT_LIMIT = 64
};

enum verbs_choice {
	VERBS_BUILTIN,
	VERBS_SYSTEM,
};

struct run_options {
	struct run_config config; /* without the fabric's directory and paths derived from it */
	enum verbs_choice verbs;
	const char *fabric_name;
	const char *stats_path; /* or NULL */
	const char *pcap_path;  /* or NULL */
	struct fault_spec faults[RUN_FAULT_LIMIT];
	unsigned fault_count;
	bool has_seed;
	bool wants_help; /* if set, no other member is valid */
	char *const *program;

	/* The --device specs are parsed after all options, since --addr may follow them. */
	struct in6_addr host;
	const char *device_specs[RUN_DEVICE_LIMIT];
	unsigned device_spec_count;
};

/* Returns 0, or -EINVAL with a user_error. */
int run_options_parse(char *const *arguments, struct run_options *options,
		      struct user_error *user_error);

void run_options_print_help(void);
