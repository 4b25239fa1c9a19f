/* The arguments of `verbsim run`, which the other commands that start runs share. */
#pragma once

#include "check/rules.h"
#include "cli/options.h"
#include "config/run_config.h"
#include "fault/spec.h"

enum {
	RUN_FAULT_LIMIT = 64,
	RUN_CHOICE_LIMIT = 64,
	RUN_REPORT_LIMIT = 4,
};

/* The findings that --error or --ignore name. */
struct finding_choices {
	struct finding_choice {
		enum rule rule;
		const char *function; /* or NULL for any */
	} items[RUN_CHOICE_LIMIT];
	unsigned count;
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
	const char *trace_path; /* or NULL */
	const char *report_paths[RUN_REPORT_LIMIT];
	unsigned report_count;
	struct finding_choices errors;
	struct finding_choices ignored;
	bool requires_traffic;
	bool is_quiet;
	uint64_t time_limit_ns; /* 0 for none */
	struct fault_spec faults[RUN_FAULT_LIMIT];
	unsigned fault_count;
	bool has_seed;
	bool has_address;
	uint64_t listen_limit_ns; /* of `verbsim pair` */
	struct {
		uint64_t run_limit; /* 0 if not given */
		bool tries_errors;
		bool is_pair;
	} hunt;
	bool wants_help; /* if set, no other member is valid */
	char *const *program;

	/* The --device specs are parsed after all options, since --addr may follow them. */
	struct in6_addr host;
	const char *device_specs[RUN_DEVICE_LIMIT];
	unsigned device_spec_count;
};

/* What a command adds to those of `run`. */
struct run_command {
	const char *usage;
	const struct option_row *rows; /* may be NULL */
	unsigned least_hosts;          /* 0 if the run has hosts only with --hosts */
};

/* Returns 0, or -EINVAL with a user_error. */
int run_options_parse(char *const *arguments, const struct run_command *command,
		      struct run_options *options, struct user_error *user_error);

void run_options_print_help(const struct run_command *command);
