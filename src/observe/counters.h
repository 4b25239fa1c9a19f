/*
 * An adapter's counters. Each process counts in a mapped file of its own, so that counting is one
 * unshared addition and the counts outlive even a process that is killed.
 */
#pragma once

#include <stdint.h>

#include "rundir/address.h"
#include "rundir/config.h"

/* Every adapter's counters start with these; a model numbers its own from COUNTER_MODEL_FIRST. */
enum common_counter {
	COUNTER_TX_PKTS,
	COUNTER_TX_BYTES,
	COUNTER_RX_PKTS,
	COUNTER_RX_BYTES,
	COUNTER_RX_DROPS,
	COUNTER_RETRANS_PKTS,
	COUNTER_RETRANS_BYTES,
	COUNTER_RX_COPIED_BYTES,
	COUNTER_DROP_MALFORMED,
	COUNTER_DROP_STALE_PAYLOAD,
	COUNTER_DROP_UNDELIVERABLE,
	COUNTER_DROP_OUT_OF_SEQUENCE,
	COUNTER_DROP_NOT_READY,
	COUNTER_DROP_CORRUPT,
	COUNTER_DROP_STRANGER,
	COUNTER_DROP_INCOMPLETE,
	COUNTER_RX_DUPLICATES,
	COUNTER_RX_HANDED_OVER,
	COUNTER_FAULT_LOST,
	COUNTER_FAULT_DUPLICATED,
	COUNTER_FAULT_REORDERED,
	COUNTER_FAULT_DELAYED,
	COUNTER_FAULT_CORRUPTED,
	COUNTER_FAULT_CUT_OFF,
	COUNTER_FAULT_FAILED_VERBS,
	COUNTER_FAULT_FAILED_REQUESTS,
	/* These have names only on the adapters whose drivers show them. */
	COUNTER_RC_DUPLICATE_REQUESTS,
	COUNTER_RC_RNR_NAKS_SENT,
	COUNTER_RC_RNR_NAKS_RECEIVED,
	COUNTER_RC_SEQUENCE_NAKS_RECEIVED,
	COUNTER_RC_RETRIES,
	COUNTER_RC_RETRIES_EXCEEDED,
	COUNTER_RC_RNR_RETRIES_EXCEEDED,
	COUNTER_RC_TIMEOUTS,
	COUNTER_RC_IMPLICIT_NAKS, /* an acknowledgement has passed a response that is still due */
	COUNTER_RC_READ_RESPONSE_GAPS,
	/*
	 * The messages that RC and UC responders have accepted. The transports count those that
	 * take no receive, and leave the others to an adapter that shows these.
	 */
	COUNTER_RX_SENDS,
	COUNTER_RX_WRITES,
	COUNTER_RX_READS,
	COUNTER_QKEY_VIOLATIONS,
	COUNTER_LINK_DOWNED,
	COUNTER_QPS_MADE,
	COUNTER_SRD_RNR_PKTS, /* those among COUNTER_TX_PKTS that found no receive */
	COUNTER_MODEL_FIRST,
	COUNTER_LIMIT = 128,
};

/* A process has this many sets of counters, so that threads that run together each have one. */
enum {
	COUNTER_SETS = 16
};

struct counters {
	uint64_t value[COUNTER_LIMIT];
};

/* Maps this process's COUNTER_SETS, zeroed, under a random `id`. Returns 0 or -errno. */
int counters_attach(const struct fabric_config *fabric, const struct fabric_address *adapter,
		    uint64_t id, struct counters **counters);

/* The counters of one of this run's processes. */
int counters_read_process(const struct fabric_config *fabric, const struct fabric_address *adapter,
			  uint64_t id, struct counters *counters);

/* Totals over every process, live or gone, that has used the adapter in any run. */
int counters_sum_adapter(const struct fabric_config *fabric, const struct fabric_address *adapter,
			 struct counters *totals);

/* Totals over this run's processes alone. */
int counters_sum_run(const struct fabric_config *fabric, const struct fabric_address *adapter,
		     struct counters *totals);

/*
 * Once none of this run's processes is left: merges their files into each adapter's one file of
 * history. An adapter's totals stay as they were, whenever they are read. Returns 0 or -errno.
 */
int counters_fold_run(const struct fabric_config *fabric);

static inline void count_event(struct counters *counters, enum common_counter counter)
{
	counters->value[counter]++;
}

/* Grows with useful traffic, and stands still while packets are only resent or refused. */
static inline uint64_t counters_progress(const struct counters *counters)
{
	const uint64_t *value = counters->value;

	return value[COUNTER_TX_PKTS] - value[COUNTER_RETRANS_PKTS] -
	       value[COUNTER_RC_RNR_NAKS_SENT] - value[COUNTER_SRD_RNR_PKTS];
}
