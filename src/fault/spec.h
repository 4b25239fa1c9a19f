/*
 * The text of `--fault`: a list of faults, and of the modifiers that they share, such as
 * `loss=1%,dup=1%,peer=127.0.0.2`. Whatever depends on the adapter is left to
 * config/device_faults.h.
 */
#pragma once

#include <netinet/in.h>
#include <stdio.h>

#include "fault/rule.h"
#include "text/values.h"
#include "text/word.h"

struct fault_item {
	enum fault_kind kind;
	double probability;
	uint64_t amount;
	struct word name;       /* of an opcode or a status */
	int verb;               /* an index in fault_verbs */
	struct named_host host; /* of a partition; or the address that comes or goes */
};

/* A parsed spec. Each struct word points into the text. */
struct fault_spec {
	struct word text;
	unsigned item_count;
	struct fault_item items[FAULT_KIND_COUNT];

	struct word device; /* empty for all devices; likewise `opcode` */
	struct word opcode;
	struct fault_qp qp;
	bool is_recoverable;
	bool has_host;
	bool has_peer;
	struct named_host host;
	struct named_host peer;
	uint64_t nth; /* 0 if not given; likewise `count` */
	uint64_t count;
	int error_number;
	uint64_t after_ns;
	uint64_t after_packets;
	uint64_t duration_ns;
};

/* The first of fault_verbs[], which are those of the data path. */
enum fault_call {
	FAULT_POST_SEND,
	FAULT_POST_RECV,
	FAULT_POLL_CQ,
	FAULT_CALL_COUNT,
};

/* What `fail=` can name. Ends with NULL. */
extern const char *const fault_verbs[];

/* Returns 0, or -EINVAL with a user_error. */
int fault_spec_parse(struct word text, struct fault_spec *spec, struct user_error *user_error);

/* Whether the spec's effect depends on the run's seed. */
bool fault_spec_is_random(const struct fault_spec *spec);

/* Whether it acts on posts, polls or arms, which are wrapped only in a run that needs it. */
bool fault_spec_needs_wrappers(const struct fault_spec *spec);

/* Writes a line of help for each fault and modifier. */
void fault_spec_write_help(FILE *out);
