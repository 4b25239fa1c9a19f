/*
 * How much of an adapter's resources its processes hold, in the file ports/ADDRESS.usage.
 *
 * Each process has a record there, which only it writes, and it locks that record's byte of the
 * file. The lock ends with the process, so whoever finds the adapter full can clear the records of
 * the dead. If the file cannot be used, a process counts only its own resources.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "rundir/address.h"
#include "rundir/config.h"

enum {
	USAGE_KINDS = 16
};

struct usage_file;

/* One process's view. All zero but for the first two members is a valid start. */
struct usage {
	const struct fabric_config *fabric;
	struct fabric_address adapter;
	struct usage_file *file; /* NULL until first needed */
	bool is_alone;           /* the file could not be used */
	unsigned record;
	uint64_t held[USAGE_KINDS];
	uint64_t
		inherited[USAGE_KINDS]; /* the part of `held` that a forked child's parent counts */
};

/* False, with nothing taken, if the adapter's processes together would have more than `limit`. */
bool usage_take(struct usage *usage, unsigned kind, uint64_t amount, uint64_t limit);
void usage_give_back(struct usage *usage, unsigned kind, uint64_t amount);

void usage_detach(struct usage *usage);
void usage_inherit(struct usage *usage);

/* What the adapter's live processes hold. */
void usage_sum(const struct fabric_config *fabric, const struct fabric_address *adapter,
	       uint64_t totals[USAGE_KINDS]);
