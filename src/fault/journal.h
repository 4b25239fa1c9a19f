/*
 * How faults reach a run's processes, with no daemon. There are two files in runs/RUN_NAME/:
 *
 *   faults        The run's settings on one line, and then lines that are only ever appended:
 *                   TIME_NS DEVICES SPEC     a fault was given, for a mask of the run's devices
 *                   TIME_NS DEVICES @INDEX   that rule's packet count (after=Npkts) was reached
 *   faults.bell   A FIFO, written to after each append. Listeners never read it, but wait for it
 *                 edge-triggered, so one byte wakes them all. Each keeps a read lock on it from
 *                 the journal offset that it has reached, so a writer can tell who has yet to act.
 *
 * Unless noted, each function returns 0 or -errno.
 */
#pragma once

#include "rundir/config.h"
#include "text/word.h"
#include <sys/types.h>

/* Returns the FIFO's descriptor, or -errno. The run is live for as long as it stays open. */
int fault_journal_create(const struct fabric_config *fabric, const char *settings);

/* Whether any process of the run still has the FIFO open. */
bool fault_journal_is_live(const struct fabric_config *fabric);

/* Reads the complete lines from `offset` on. Returns their length or -errno. Free `*text`. */
ssize_t fault_journal_read_lines(const struct fabric_config *fabric, off_t offset, char **text);

/* Calls `visit` for each spec that the run has been given, in order, with its number. */
int fault_journal_visit_specs(const struct fabric_config *fabric,
			      void (*visit)(unsigned number, struct word spec, void *context),
			      void *context);

/* Appends a line and wakes the listeners. */
int fault_journal_add(const struct fabric_config *fabric, uint64_t given_ns, uint32_t devices,
		      struct word spec);

/* Registers a listener. Returns its descriptor of the FIFO, or -errno. */
int fault_journal_listen(const struct fabric_config *fabric);

/* Records that a listener has acted on the journal up to `offset`. */
void fault_journal_acknowledge(int fifo, off_t offset);

/* Waits until every listener has acted on the whole journal. -ETIMEDOUT if one has not. */
int fault_journal_await_listeners(const struct fabric_config *fabric, uint64_t deadline_ns);
