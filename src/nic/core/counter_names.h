/* The names of the counters that every adapter has. A model's counter table starts with these. */
#pragma once

#include "nic/core/model.h"

/* `traffic_place` says where in sysfs the real adapter shows its packet and byte counts. */
#define NIC_COMMON_COUNTERS(traffic_place)                                                         \
	[COUNTER_TX_PKTS] = { "tx_pkts", traffic_place },                                          \
	[COUNTER_TX_BYTES] = { "tx_bytes", traffic_place },                                        \
	[COUNTER_RX_PKTS] = { "rx_pkts", traffic_place },                                          \
	[COUNTER_RX_BYTES] = { "rx_bytes", traffic_place },                                        \
	[COUNTER_RX_DROPS] = { "rx_drops", traffic_place },                                        \
	[COUNTER_RETRANS_PKTS] = { "retrans_pkts", traffic_place },                                \
	[COUNTER_RETRANS_BYTES] = { "retrans_bytes", traffic_place },                              \
	[COUNTER_RX_COPIED_BYTES] = { "rx_copied_bytes", NIC_COUNTER_STATS_ONLY },                 \
	[COUNTER_DROP_MALFORMED] = { "drop_malformed", NIC_COUNTER_STATS_ONLY },                   \
	[COUNTER_DROP_STALE_PAYLOAD] = { "drop_stale_payload", NIC_COUNTER_STATS_ONLY },           \
	[COUNTER_DROP_UNDELIVERABLE] = { "drop_undeliverable", NIC_COUNTER_STATS_ONLY },           \
	[COUNTER_DROP_OUT_OF_SEQUENCE] = { "drop_out_of_sequence", NIC_COUNTER_STATS_ONLY },       \
	[COUNTER_DROP_NOT_READY] = { "drop_not_ready", NIC_COUNTER_STATS_ONLY },                   \
	[COUNTER_DROP_CORRUPT] = { "drop_corrupt", NIC_COUNTER_STATS_ONLY },                       \
	[COUNTER_DROP_STRANGER] = { "drop_stranger", NIC_COUNTER_STATS_ONLY },                     \
	[COUNTER_DROP_INCOMPLETE] = { "drop_incomplete", NIC_COUNTER_STATS_ONLY },                 \
	[COUNTER_RX_HANDED_OVER] = { "rx_handed_over", NIC_COUNTER_STATS_ONLY },                   \
	[COUNTER_RX_DUPLICATES] = { "rx_duplicates", NIC_COUNTER_STATS_ONLY },                     \
	[COUNTER_FAULT_LOST] = { "fault_lost", NIC_COUNTER_STATS_ONLY },                           \
	[COUNTER_FAULT_DUPLICATED] = { "fault_duplicated", NIC_COUNTER_STATS_ONLY },               \
	[COUNTER_FAULT_REORDERED] = { "fault_reordered", NIC_COUNTER_STATS_ONLY },                 \
	[COUNTER_FAULT_DELAYED] = { "fault_delayed", NIC_COUNTER_STATS_ONLY },                     \
	[COUNTER_FAULT_CORRUPTED] = { "fault_corrupted", NIC_COUNTER_STATS_ONLY },                 \
	[COUNTER_FAULT_CUT_OFF] = { "fault_cut_off", NIC_COUNTER_STATS_ONLY },                     \
	[COUNTER_FAULT_FAILED_VERBS] = { "fault_failed_verbs", NIC_COUNTER_STATS_ONLY },           \
	[COUNTER_FAULT_FAILED_REQUESTS] = { "fault_failed_requests", NIC_COUNTER_STATS_ONLY }
