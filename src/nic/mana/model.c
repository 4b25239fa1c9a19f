/* MANA as the command line and sysfs see it. */
#include "nic/mana/model.h"

#include "nic/core/counter_names.h"
#include "nic/ib/port/labeler.h"
#include "nic/mana/driver/driver.h"
#include "nic/mana/rings.h"
#include "nic/rocev2/address.h"
#include "nic/rocev2/gids.h"
#include "nic/rocev2/udp.h"

static const struct nic_key keys[] = { ROCE_KEYS };

static const struct nic_counter counters[] = { NIC_COMMON_COUNTERS(NIC_COUNTER_STATS_ONLY) };

static const struct udp_network network = {
	.framing = &roce_udp_framing,
	.slot_field = { .offset = ROCE_QPN_OFFSET, .mask = MANA_QPN_SLOT, .first = 1 },
	.locate = roce_udp_locate,
	.identify = roce_udp_identify,
};

static void identify(const struct nic_config *config, struct nic_identity *identity)
{
	*identity = (struct nic_identity){
		.node_type = IBV_NODE_CA,
		.driver_id = MANA_DRIVER_ID,
		.driver_abi_version = MANA_ABI_VERSION,
		.driver_name = "mana",
		.firmware_version = "",
		.pci_vendor = MANA_PCI_VENDOR,
		.pci_device = MANA_PCI_DEVICE,
		.pci_class = PCI_CLASS_ETHERNET,
		.rate = "100 Gb/sec (4X EDR)",
		.port_capabilities = MANA_PORT_CAPABILITIES,
		.pkey = IB_DEFAULT_PKEY,
		.gid_table_length = MANA_GID_TABLE_SIZE,
	};
	roce_identify(config, identity);
}

static size_t describe(const struct nic_config *config, struct nic_fact facts[NIC_FACT_LIMIT])
{
	static const struct nic_fact rows[] = {
		{ "vendor_part_id", MANA_DEVICE_TYPE_RDMA, NIC_FACT_NUMBER },
		{ "rate (Gb/s)", MANA_GBPS, NIC_FACT_NUMBER },
		{ "inline bytes", 0, NIC_FACT_NUMBER },
		{ "max_msg_sz", MANA_MAX_MSG_SIZE, NIC_FACT_NUMBER },
		{ "max_qp_wr", MANA_MAX_QP_WR, NIC_FACT_NUMBER },
		{ "max_sge", MANA_MAX_RECV_SGE, NIC_FACT_NUMBER },
		{ "max_qp_rd_atom", MANA_MAX_RD_ATOMIC, NIC_FACT_NUMBER },
		{ "max_qp", MANA_MAX_QP, NIC_FACT_NUMBER },
		{ "max_cq", MANA_MAX_CQ, NIC_FACT_NUMBER },
		{ "max_cqe", MANA_MAX_QP_WR, NIC_FACT_NUMBER },
		{ "max_pd", MANA_MAX_PD, NIC_FACT_NUMBER },
		{ "max_mr", MANA_MAX_MR, NIC_FACT_NUMBER },
	};

	(void)config;
	memcpy(facts, rows, sizeof(rows));
	return ARRAY_SIZE(rows);
}

static const struct fault_status statuses[] = {
	{ "LOC_LEN_ERR", MANA_ERROR_READ_LENGTH, false },
	{ "LOC_QP_OP_ERR", MANA_ERROR_SEND_WQE_FIELD, false },
	{ "LOC_PROT_ERR", MANA_ERROR_SEND_KEY_UNKNOWN, false },
	{ "REM_INV_REQ_ERR", MANA_ERROR_BAD_REQUEST, true },
	{ "REM_ACCESS_ERR", MANA_ERROR_NAK_ACCESS, true },
	{ "REM_OP_ERR", MANA_ERROR_NAK_OPERATION, true },
	{ "RETRY_EXC_ERR", MANA_ERROR_RETRIES, true },
	{ "RNR_RETRY_EXC_ERR", MANA_ERROR_RNR_RETRIES, true },
};

static const struct fault_traits fault_traits = {
	.statuses = statuses,
	.status_count = ARRAY_SIZE(statuses),
	.labeler = &ib_basic_rc_labeler,
	.state_without_link = PORT_PHYSICAL_DISABLED,
	.reports_fatal_on_each_qp = true,
};

const struct nic_model mana_model = {
	.name = "mana",
	.summary = "Microsoft Azure Network Adapter: RC over RoCEv2",
	.provider_library = "libmana.so.1",
	.keys = keys,
	.key_count = ARRAY_SIZE(keys),
	.counters = counters,
	.counter_count = ARRAY_SIZE(counters),
	.limits = { [NIC_PDS] = MANA_MAX_PD,
		    [NIC_MRS] = MANA_MAX_MR,
		    [NIC_CQS] = MANA_MAX_CQ,
		    [NIC_QPS] = MANA_MAX_QP },
	.driver = &mana_driver,
	.faults = &fault_traits,
	.network = &network,
	.host_at = roce_host_at,
	.features = NIC_HAS(RC) | NIC_HAS(UC) | NIC_HAS(RDMA_CM),
	.identify = identify,
	.read_gid = roce_read_gid,
	.update_gids = roce_update_gids,
	.mtu_limit = roce_mtu_limit,
	.describe = describe,
};
