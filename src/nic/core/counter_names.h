/* The names of the counters that every adapter has. A model's counter table starts with these. */
#pragma once

#include "nic/core/model.h"

/* `traffic_place` says where in sysfs the real adapter shows its packet and byte counts. */
#define NIC_COMMON_COUNTERS(traffic_place)                                                         \
	[COUNTER_TX_PKTS] = { "tx_pkts", .place = (traffic_place) },                               \
	[COUNTER_TX_BYTES] = { "tx_bytes", .place = (traffic_place) },                             \
	[COUNTER_RX_PKTS] = { "rx_pkts", .place = (traffic_place) },                               \
	[COUNTER_RX_BYTES] = { "rx_bytes", .place = (traffic_place) },                             \
	[COUNTER_RX_DROPS] = { "rx_drops", .place = (traffic_place) },                             \
	[COUNTER_RETRANS_PKTS] = { "retrans_pkts", .place = (traffic_place) },                     \
	[COUNTER_RETRANS_BYTES] = { "retrans_bytes", .place = (traffic_place) },                   \
	[COUNTER_RX_COPIED_BYTES] = { "rx_copied_bytes", .place = NIC_COUNTER_STATS_ONLY },        \
	[COUNTER_DROP_MALFORMED] = { "drop_malformed", .place = NIC_COUNTER_STATS_ONLY },          \
	[COUNTER_DROP_STALE_PAYLOAD] = { "drop_stale_payload", .place = NIC_COUNTER_STATS_ONLY },  \
	[COUNTER_DROP_UNDELIVERABLE] = { "drop_undeliverable", .place = NIC_COUNTER_STATS_ONLY },  \
	[COUNTER_DROP_OUT_OF_SEQUENCE] = { "drop_out_of_sequence",                                 \
					   .place = NIC_COUNTER_STATS_ONLY },                      \
	[COUNTER_DROP_NOT_READY] = { "drop_not_ready", .place = NIC_COUNTER_STATS_ONLY },          \
	[COUNTER_DROP_CORRUPT] = { "drop_corrupt", .place = NIC_COUNTER_STATS_ONLY },              \
	[COUNTER_DROP_STRANGER] = { "drop_stranger", .place = NIC_COUNTER_STATS_ONLY },            \
	[COUNTER_DROP_INCOMPLETE] = { "drop_incomplete", .place = NIC_COUNTER_STATS_ONLY },        \
	[COUNTER_RX_HANDED_OVER] = { "rx_handed_over", .place = NIC_COUNTER_STATS_ONLY },          \
	[COUNTER_RX_DUPLICATES] = { "rx_duplicates", .place = NIC_COUNTER_STATS_ONLY },            \
	[COUNTER_FAULT_LOST] = { "fault_lost", .place = NIC_COUNTER_STATS_ONLY },                  \
	[COUNTER_FAULT_DUPLICATED] = { "fault_duplicated", .place = NIC_COUNTER_STATS_ONLY },      \
	[COUNTER_FAULT_REORDERED] = { "fault_reordered", .place = NIC_COUNTER_STATS_ONLY },        \
	[COUNTER_FAULT_DELAYED] = { "fault_delayed", .place = NIC_COUNTER_STATS_ONLY },            \
	[COUNTER_FAULT_CORRUPTED] = { "fault_corrupted", .place = NIC_COUNTER_STATS_ONLY },        \
	[COUNTER_FAULT_CUT_OFF] = { "fault_cut_off", .place = NIC_COUNTER_STATS_ONLY },            \
	[COUNTER_FAULT_FAILED_VERBS] = { "fault_failed_verbs", .place = NIC_COUNTER_STATS_ONLY },  \
	[COUNTER_FAULT_FAILED_REQUESTS] = { "fault_failed_requests",                               \
					    .place = NIC_COUNTER_STATS_ONLY }
