/*
 * How faults reach a run's processes, with no daemon. Two files lie in runs/RUN_NAME/:
 *
 *   faults        The run's settings on one line, and then lines that are only ever appended:
 *                   TIME_NS DEVICES SPEC     a fault was given, for a mask of the run's devices
 *                   TIME_NS DEVICES @INDEX   packets have started that rule of the device
 *   faults.bell   A FIFO, written to after each append. Listeners never read it, but watch for
 *                 edges, so one byte wakes them all. Each keeps a read lock from the offset that it
 *                 has reached in the journal, by which a writer can tell who has yet to act.
 *
 * Unless noted, each function returns 0 or -errno.
 */
#pragma once

#include "rundir/config.h"
#include "text/word.h"
#include <sys/types.h>

/* Returns the bell, which keeps the run live for as long as it is open, or -errno. */
int fault_journal_create(const struct fabric_config *fabric, const char *settings);

/* Whether any process of the run still has the bell open. */
bool fault_journal_is_live(const struct fabric_config *fabric);

/* The whole lines from `offset` on. The caller frees `*text`. Returns their length, or -errno. */
ssize_t fault_journal_read_lines(const struct fabric_config *fabric, off_t offset, char **text);

/* Appends a line and rings the bell. */
int fault_journal_add(const struct fabric_config *fabric, uint64_t given_ns, uint32_t devices,
		      struct word spec);

/* Returns a listener's descriptor of the bell, or -errno. */
int fault_journal_listen(const struct fabric_config *fabric);

/* A listener has acted on all that lies before `offset`. */
void fault_journal_acknowledge(int bell, off_t offset);

/* Waits until every listener has acted on the whole journal. -ETIMEDOUT if one has not. */
int fault_journal_await_listeners(const struct fabric_config *fabric, uint64_t deadline_ns);
