/* hfi1 as the command line and sysfs see it. */
#include "nic/hfi1/model.h"

#include "nic/core/counter_names.h"
#include "nic/hfi1/driver/driver.h"
#include "nic/ib/port/labeler.h"
#include "nic/rocev2/address.h"

enum {
	PCI_CLASS_FABRIC = 0x020800
};

static const struct nic_counter counters[] = {
	NIC_COMMON_COUNTERS(NIC_COUNTER_STATS_ONLY),
	/*
	 * The real driver lacks these files. They are a program's only way to see TID RDMA in use.
	 */
	[TID_COUNT_WRITE_REQUESTS] = { "tid_write_requests", NIC_COUNTER_PORT },
	[TID_COUNT_WRITE_BYTES] = { "tid_write_bytes", NIC_COUNTER_PORT },
	[TID_COUNT_READ_REQUESTS] = { "tid_read_requests", NIC_COUNTER_PORT },
	[TID_COUNT_READ_BYTES] = { "tid_read_bytes", NIC_COUNTER_PORT },
	[TID_COUNT_RESYNCS] = { "tid_resyncs", NIC_COUNTER_PORT },
	[TID_COUNT_FLOW_WAITS] = { "tid_flow_waits", NIC_COUNTER_PORT },
	[TID_COUNT_SLOT_WAITS] = { "tid_slot_waits", NIC_COUNTER_PORT },
	[TID_COUNTER_END + IB_COUNT_CQ_OVERRUNS] = { "cq_overruns", NIC_COUNTER_STATS_ONLY },
	[TID_COUNTER_END + IB_COUNT_QP_ERRORS] = { "qp_errors", NIC_COUNTER_STATS_ONLY },
	[TID_COUNTER_END +
		IB_COUNT_MULTICAST_RX_PKTS] = { "multicast_rx_pkts", NIC_COUNTER_STATS_ONLY },
};

static int check(const struct nic_config *config, struct user_error *user_error)
{
	if (!hfi1_lid_of_host(&config->host))
		return refuse_input(
			user_error,
			"%s would have LID 0: a LID is the low 14 bits of the host's address, "
			"so give it an addr=IP in which they are not all 0",
			config->name);
	return 0;
}

static void identify(const struct nic_config *config, struct nic_identity *identity)
{
	uint16_t lid = hfi1_lid_of_host(&config->host);

	*identity = (struct nic_identity){
		.address = hfi1_address_of_lid(lid),
		.node_guid = hfi1_guid_of_host(&config->host),
		.system_guid = hfi1_guid_of_host(&config->first_host),
		.node_type = IBV_NODE_CA,
		.driver_id = HFI1_DRIVER_ID,
		.driver_abi_version = HFI1_ABI_VERSION,
		.driver_name = "hfi1",
		.firmware_version = "1.27.0",
		.pci_vendor = HFI1_PCI_VENDOR,
		.pci_device = HFI1_PCI_DEVICE,
		.pci_class = PCI_CLASS_FABRIC,
		.netdev = roce_netdev(config), /* stands in for the IPoIB interface */
		.link_layer = IBV_LINK_LAYER_INFINIBAND,
		.lid = lid,
		.rate = "100 Gb/sec (4X EDR)",
		.port_capabilities = HFI1_PORT_FLAGS,
		.pkey = IB_DEFAULT_PKEY,
		.empty_pkeys = HFI1_PKEYS - 1,
		.gid_table_length = HFI1_GIDS,
	};
}

static bool read_gid(const struct nic_config *config, unsigned index, struct nic_gid *entry)
{
	const union ibv_gid gid = hfi1_gid(config, index);

	*entry = (struct nic_gid){ .type = IBV_GID_TYPE_IB };
	memcpy(entry->raw, gid.raw, sizeof(gid.raw));
	return index < HFI1_GIDS;
}

static size_t describe(const struct nic_config *config, struct nic_fact facts[NIC_FACT_LIMIT])
{
	const struct nic_fact rows[] = {
		{ "vendor_part_id", HFI1_PCI_DEVICE, NIC_FACT_NUMBER },
		{ "rate (Gb/s)", HFI1_GBPS, NIC_FACT_NUMBER },
		{ "inline bytes", 0, NIC_FACT_NUMBER },
		{ "max_msg_sz", IB_MESSAGE_LIMIT, NIC_FACT_NUMBER },
		{ "max_qp", HFI1_MAX_QP, NIC_FACT_NUMBER },
		{ "max_qp_wr", hfi1_profile_of(config).max_qp_wr, NIC_FACT_NUMBER },
		{ "max_sge", HFI1_MAX_SGE, NIC_FACT_NUMBER },
		{ "max_qp_rd_atom", HFI1_MAX_DEST_RD_ATOMIC, NIC_FACT_NUMBER },
		{ "max_cq", HFI1_MAX_CQ, NIC_FACT_NUMBER },
		{ "max_cqe", HFI1_MAX_CQE, NIC_FACT_NUMBER },
		{ "max_srq", HFI1_MAX_SRQ, NIC_FACT_NUMBER },
		{ "max_srq_wr", HFI1_MAX_SRQ_WR, NIC_FACT_NUMBER },
		{ "max_pd", HFI1_MAX_PD, NIC_FACT_NUMBER },
		{ "max_ah", HFI1_MAX_AH, NIC_FACT_NUMBER },
		{ "max_mr", HFI1_MAX_MR, NIC_FACT_NUMBER },
		{ "max_mcast_grp", HFI1_MAX_MCAST_GRP, NIC_FACT_NUMBER },
	};

	memcpy(facts, rows, sizeof(rows));
	return ARRAY_SIZE(rows);
}

static bool label_packet(const struct packet *packet, struct packet_label *label)
{
	return ib_label_with(tid_parse, packet, label);
}

static const char *opcode_name(unsigned opcode)
{
	if (opcode == IB_OP_FLUSH || opcode == IB_OP_ATOMIC_WRITE)
		return NULL;
	return opcode <= UINT8_MAX ? tid_opcode_row((uint8_t)opcode)->name : ib_label_name(opcode);
}

static const struct packet_labeler labeler = { label_packet, opcode_name };

static const struct fault_traits fault_traits = {
	.statuses = ib_fault_statuses,
	.status_count = IB_FAULT_STATUS_COUNT,
	.labeler = &labeler,
	.state_without_link = PORT_PHYSICAL_POLLING,
};

const struct nic_model hfi1_model = {
	.name = "hfi1",
	.summary = "Intel Omni-Path: RC, UC and UD, with atomics, SRQs, multicast and TID RDMA",
	.keys = hfi1_keys,
	.key_count = HFI1_KEY_COUNT,
	.counters = counters,
	.counter_count = ARRAY_SIZE(counters),
	.limits = { [NIC_PDS] = HFI1_MAX_PD,
		    [NIC_MRS] = HFI1_MAX_MR,
		    [NIC_AHS] = HFI1_MAX_AH,
		    [NIC_CQS] = HFI1_MAX_CQ,
		    [NIC_SRQS] = HFI1_MAX_SRQ,
		    [NIC_QPS] = HFI1_MAX_QP },
	.driver = &hfi1_driver,
	.faults = &fault_traits,
	.network = &hfi1_network,
	/* IP addresses map to hosts just as they do for RoCE. */
	.host_at = roce_host_at,
	.features = NIC_HAS(RC) | NIC_HAS(UC) | NIC_HAS(UD) | NIC_HAS(SRQ) | NIC_HAS(ATOMICS) |
		    NIC_HAS(MULTICAST) | NIC_HAS(QUERY_QP) | NIC_HAS(RESIZE_CQ) | NIC_HAS(RDMA_CM),
	.check = check,
	.identify = identify,
	.read_gid = read_gid,
	.describe = describe,
};
