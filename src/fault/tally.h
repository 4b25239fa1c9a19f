/*
 * How often each of a run's faults has fired. All its processes count in one mapped file,
 * runs/RUN_NAME/faults.tally, which has an entry for each spec in the journal, in order.
 */
#pragma once

#include <stdatomic.h>

#include "rundir/config.h"

enum {
	FAULT_TALLY_LIMIT = 1024 /* later specs are not counted */
};

struct fault_tally {
	_Atomic uint64_t fired;
	_Atomic uint64_t most_occasions; /* that any one process has had: see struct fault_rule */
};

/* Returns FAULT_TALLY_LIMIT entries, or NULL. fault_tallies_unmap() accepts NULL. */
struct fault_tally *fault_tallies_map(const struct fabric_config *fabric);
void fault_tallies_unmap(struct fault_tally *tallies);
