/* roce as the command line and sysfs see it. */
#include "nic/roce/model.h"

#include "nic/core/counter_names.h"
#include "nic/ib/port/labeler.h"
#include "nic/roce/abi.h"
#include "nic/roce/driver/driver.h"
#include "nic/roce/limits.h"
#include "nic/rocev2/gids.h"
#include "nic/rocev2/udp.h"

static const struct nic_key keys[] = {
	ROCE_KEYS,
	[ROCE_KEY_MAX_CQE] = { .name = "max_cqe",
			       .help = "the most entries that a CQ can have; 4194303 unless set",
			       .minimum = 1,
			       .maximum = ROCE_MAX_CQE },
};

#define CORE(counter) [COUNTER_MODEL_FIRST + (counter)]

/* Those in sysfs have Soft-RoCE's names. */
static const struct nic_counter counters[] = {
	NIC_COMMON_COUNTERS(NIC_COUNTER_STATS_ONLY),
	[COUNTER_RC_DUPLICATE_REQUESTS] = { "duplicate_request", NIC_COUNTER_PORT },
	[COUNTER_RC_RNR_NAKS_SENT] = { "send_rnr_err", NIC_COUNTER_PORT },
	[COUNTER_RC_RNR_NAKS_RECEIVED] = { "rcvd_rnr_err", NIC_COUNTER_PORT },
	[COUNTER_RC_SEQUENCE_NAKS_RECEIVED] = { "rcvd_seq_err", NIC_COUNTER_PORT },
	[COUNTER_RC_RETRIES] = { "completer_retry_err", NIC_COUNTER_PORT },
	[COUNTER_RC_RETRIES_EXCEEDED] = { "retry_exceeded_err", NIC_COUNTER_PORT },
	[COUNTER_RC_RNR_RETRIES_EXCEEDED] = { "retry_rnr_exceeded_err", NIC_COUNTER_PORT },
	[COUNTER_QKEY_VIOLATIONS] = { "qkey_violations", NIC_COUNTER_STATS_ONLY },
	[COUNTER_LINK_DOWNED] = { "link_downed", NIC_COUNTER_PORT },
	CORE(IB_COUNT_CQ_OVERRUNS) = { "cq_overruns", NIC_COUNTER_STATS_ONLY },
	CORE(IB_COUNT_QP_ERRORS) = { "qp_errors", NIC_COUNTER_STATS_ONLY },
	CORE(IB_COUNT_MULTICAST_RX_PKTS) = { "multicast_rx_pkts", NIC_COUNTER_STATS_ONLY },
	CORE(IB_COUNT_SENDS) = { "rdma_sends", NIC_COUNTER_PORT },
	CORE(IB_COUNT_RECEIVES) = { "rdma_recvs", NIC_COUNTER_PORT },
	NIC_COUNTER_ALIAS("sent_pkts", NIC_COUNTER_PORT, COUNTER_TX_PKTS),
	NIC_COUNTER_ALIAS("rcvd_pkts", NIC_COUNTER_PORT, COUNTER_RX_PKTS),
	NIC_COUNTER_ALIAS("sent_bytes", NIC_COUNTER_PORT, COUNTER_TX_BYTES),
	NIC_COUNTER_ALIAS("rcvd_bytes", NIC_COUNTER_PORT, COUNTER_RX_BYTES),
	NIC_COUNTER_ALIAS("out_of_seq_request", NIC_COUNTER_PORT, COUNTER_DROP_OUT_OF_SEQUENCE),
	/* These stay 0: they count what goes wrong between Soft-RoCE and Linux's network stack. */
	{ .name = "ack_deferred", .place = NIC_COUNTER_PORT },
	{ .name = "send_err", .place = NIC_COUNTER_PORT },
};

static const struct udp_network network = {
	.framing = &roce_udp_framing,
	.slot_field = { .offset = ROCE_QPN_OFFSET, .mask = ROCE_QPN_SLOT, .first = 1 },
	.locate = roce_udp_locate,
	.identify = roce_udp_identify,
};

static void identify(const struct nic_config *config, struct nic_identity *identity)
{
	*identity = (struct nic_identity){
		.node_type = IBV_NODE_CA,
		.driver_id = ROCE_DRIVER_ID,
		.driver_abi_version = ROCE_ABI_VERSION,
		.driver_name = "rxe",
		.firmware_version = "",
		.pci_vendor = ROCE_PCI_VENDOR,
		.pci_device = ROCE_PCI_DEVICE,
		.pci_class = PCI_CLASS_ETHERNET,
		.rate = "100 Gb/sec (4X EDR)",
		.port_capabilities = ROCE_PORT_FLAGS,
		.pkey = IB_DEFAULT_PKEY,
		.gid_table_length = ROCE_GID_TABLE_LENGTH,
		.has_parent_file = true,
		.node_description = "rxe",
	};
	roce_identify(config, identity);
	identity->system_guid = identity->node_guid;
}

static size_t describe(const struct nic_config *config, struct nic_fact facts[NIC_FACT_LIMIT])
{
	const struct nic_fact rows[] = {
		{ "rate (Gb/s)", ROCE_GBPS, NIC_FACT_NUMBER },
		{ "inline bytes", ROCE_MAX_INLINE, NIC_FACT_NUMBER },
		{ "max_msg_sz", ROCE_MAX_MSG_SIZE, NIC_FACT_NUMBER },
		{ "max_qp", ROCE_MAX_QP, NIC_FACT_NUMBER },
		{ "max_qp_wr", ROCE_MAX_QP_WR, NIC_FACT_NUMBER },
		{ "max_sge", ROCE_MAX_SGE, NIC_FACT_NUMBER },
		{ "max_qp_rd_atom", ROCE_MAX_RD_ATOMIC, NIC_FACT_NUMBER },
		{ "max_cq", ROCE_MAX_CQ, NIC_FACT_NUMBER },
		{ "max_cqe", roce_max_cqe(config), NIC_FACT_NUMBER },
		{ "max_srq", ROCE_MAX_SRQ, NIC_FACT_NUMBER },
		{ "max_srq_wr", ROCE_MAX_QP_WR, NIC_FACT_NUMBER },
		{ "max_pd", ROCE_MAX_PD, NIC_FACT_NUMBER },
		{ "max_ah", ROCE_MAX_AH, NIC_FACT_NUMBER },
		{ "max_mr", ROCE_MAX_MR, NIC_FACT_NUMBER },
		{ "max_mw", ROCE_MAX_MW, NIC_FACT_NUMBER },
		{ "max_mcast_grp", ROCE_MAX_MCAST_GRP, NIC_FACT_NUMBER },
	};

	memcpy(facts, rows, sizeof(rows));
	return ARRAY_SIZE(rows);
}

static const struct fault_traits fault_traits = {
	.statuses = ib_fault_statuses,
	.status_count = IB_FAULT_STATUS_COUNT,
	.labeler = &ib_labeler,
	.state_without_link = PORT_PHYSICAL_DISABLED,
};

const struct nic_model roce_model = {
	.name = "roce",
	.summary = "an ordinary RoCE v2 card: RC, UC and UD, with nearly every verb",
	.keys = keys,
	.key_count = ARRAY_SIZE(keys),
	.counters = counters,
	.counter_count = ARRAY_SIZE(counters),
	.limits = { [NIC_PDS] = ROCE_MAX_PD,
		    [NIC_MRS] = ROCE_MAX_MR,
		    [NIC_MWS] = ROCE_MAX_MW,
		    [NIC_AHS] = ROCE_MAX_AH,
		    [NIC_CQS] = ROCE_MAX_CQ,
		    [NIC_SRQS] = ROCE_MAX_SRQ,
		    [NIC_QPS] = ROCE_MAX_QP },
	.driver = &roce_driver,
	.faults = &fault_traits,
	.network = &network,
	.host_at = roce_host_at,
	.features = NIC_HAS(RC) | NIC_HAS(UC) | NIC_HAS(UD) | NIC_HAS(SRQ) | NIC_HAS(INLINE) |
		    NIC_HAS(WR_API) | NIC_HAS(ATOMICS) | NIC_HAS(WINDOWS) | NIC_HAS(ON_DEMAND) |
		    NIC_HAS(MULTICAST) | NIC_HAS(QUERY_QP) | NIC_HAS(RESIZE_CQ) | NIC_HAS(RDMA_CM),
	.identify = identify,
	.read_gid = roce_read_gid,
	.update_gids = roce_update_gids,
	.mtu_limit = roce_mtu_limit,
	.describe = describe,
};
