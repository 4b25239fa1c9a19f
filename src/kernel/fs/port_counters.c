#include "kernel/fs/port_counters.h"

#include <infiniband/verbs.h>

#include "util/bits.h"

enum {
	NEVER = COUNTER_LIMIT, /* what it counts happens only on a physical link */
	WORD_SIZE = 4,
	/* What every packet has beside its payload: the headers up to the BTH, and the ICRC. */
	ROCE_OVERHEAD = 14 + 20 + 8 + 12 + 4,
	INFINIBAND_OVERHEAD = 8 + 12 + 4,
};

static const struct port_counter {
	const char *name;
	unsigned counter;
	bool is_in_words; /* `counter` counts packets, and the next one their payloads' bytes */
} rows[] = {
	{ "port_xmit_data", COUNTER_TX_PKTS, true },
	{ "port_rcv_data", COUNTER_RX_PKTS, true },
	{ "port_xmit_packets", COUNTER_TX_PKTS, false },
	{ "port_rcv_packets", COUNTER_RX_PKTS, false },
	{ "port_rcv_errors", COUNTER_DROP_CORRUPT, false },
	{ "port_xmit_discards", COUNTER_FAULT_CUT_OFF, false },
	{ "link_downed", COUNTER_LINK_DOWNED, false },
	{ "symbol_error", NEVER, false },
	{ "link_error_recovery", NEVER, false },
	{ "port_rcv_remote_physical_errors", NEVER, false },
	{ "port_rcv_switch_relay_errors", NEVER, false },
	{ "port_xmit_constraint_errors", NEVER, false },
	{ "port_rcv_constraint_errors", NEVER, false },
	{ "local_link_integrity_errors", NEVER, false },
	{ "excessive_buffer_overrun_errors", NEVER, false },
	{ "VL15_dropped", NEVER, false },
	{ "port_xmit_wait", NEVER, false },
};

const char *port_counter_name(size_t index)
{
	return index < ARRAY_SIZE(rows) ? rows[index].name : NULL;
}

bool port_counters_exist(const struct nic_identity *identity)
{
	return identity->link_layer != IBV_LINK_LAYER_UNSPECIFIED;
}

uint64_t port_counter_value(size_t index, const struct nic_identity *identity,
			    const struct counters *totals)
{
	const struct port_counter *row = &rows[index];
	uint64_t overhead = identity->link_layer == IBV_LINK_LAYER_ETHERNET ? ROCE_OVERHEAD
									    : INFINIBAND_OVERHEAD;

	if (row->counter == NEVER)
		return 0;
	if (!row->is_in_words)
		return totals->value[row->counter];
	return (totals->value[row->counter] * overhead + totals->value[row->counter + 1]) /
	       WORD_SIZE;
}
