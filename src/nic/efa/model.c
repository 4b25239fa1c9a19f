/* EFA as the command line and sysfs see it. */
#include "nic/efa/model.h"

#include <endian.h>
#include <infiniband/verbs.h>
#include <string.h>

#include "nic/core/counter_names.h"
#include "nic/efa/abi.h"
#include "nic/efa/address.h"
#include "nic/efa/counters.h"
#include "nic/efa/driver/driver.h"
#include "nic/efa/profile.h"
#include "nic/efa/rings.h"
#include "transport/srd/labeler.h"
#include "util/bits.h"

static const struct nic_counter counters[EFA_COUNTER_COUNT] = {
	NIC_COMMON_COUNTERS(NIC_COUNTER_PORT),
	[EFA_COUNT_SEND_BYTES] = { "send_bytes", .place = NIC_COUNTER_PORT },
	[EFA_COUNT_SEND_WRS] = { "send_wrs", .place = NIC_COUNTER_PORT },
	[EFA_COUNT_RECV_BYTES] = { "recv_bytes", .place = NIC_COUNTER_PORT },
	[EFA_COUNT_RECV_WRS] = { "recv_wrs", .place = NIC_COUNTER_PORT },
	[EFA_COUNT_READ_WRS] = { "rdma_read_wrs", .place = NIC_COUNTER_PORT },
	[EFA_COUNT_READ_BYTES] = { "rdma_read_bytes", .place = NIC_COUNTER_PORT },
	[EFA_COUNT_READ_WR_ERR] = { "rdma_read_wr_err", .place = NIC_COUNTER_PORT },
	[EFA_COUNT_READ_RESP_BYTES] = { "rdma_read_resp_bytes", .place = NIC_COUNTER_PORT },
	[EFA_COUNT_WRITE_WRS] = { "rdma_write_wrs", .place = NIC_COUNTER_PORT },
	[EFA_COUNT_WRITE_BYTES] = { "rdma_write_bytes", .place = NIC_COUNTER_PORT },
	[EFA_COUNT_WRITE_WR_ERR] = { "rdma_write_wr_err", .place = NIC_COUNTER_PORT },
	[EFA_COUNT_WRITE_RECV_BYTES] = { "rdma_write_recv_bytes", .place = NIC_COUNTER_PORT },
	[EFA_COUNT_RETRANS_TIMEOUTS] = { "retrans_timeout_events", .place = NIC_COUNTER_PORT },
	[EFA_COUNT_UNRESPONSIVE_REMOTE] = { "unresponsive_remote_events",
					    .place = NIC_COUNTER_PORT },
	[EFA_COUNT_IMPAIRED_REMOTE] = { "impaired_remote_conn_events", .place = NIC_COUNTER_PORT },
	[EFA_COUNT_SUBMITTED_CMDS] = { "submitted_cmds", .place = NIC_COUNTER_DEVICE },
	[EFA_COUNT_COMPLETED_CMDS] = { "completed_cmds", .place = NIC_COUNTER_DEVICE },
	[EFA_COUNT_CMDS_ERR] = { "cmds_err", .place = NIC_COUNTER_DEVICE },
	[EFA_COUNT_NO_COMPLETION_CMDS] = { "no_completion_cmds", .place = NIC_COUNTER_DEVICE },
	[EFA_COUNT_KEEP_ALIVE] = { "keep_alive_rcvd", .place = NIC_COUNTER_DEVICE },
	[EFA_COUNT_ALLOC_PD_ERR] = { "alloc_pd_err", .place = NIC_COUNTER_DEVICE },
	[EFA_COUNT_CREATE_QP_ERR] = { "create_qp_err", .place = NIC_COUNTER_DEVICE },
	[EFA_COUNT_CREATE_CQ_ERR] = { "create_cq_err", .place = NIC_COUNTER_DEVICE },
	[EFA_COUNT_REG_MR_ERR] = { "reg_mr_err", .place = NIC_COUNTER_DEVICE },
	[EFA_COUNT_ALLOC_CONTEXT_ERR] = { "alloc_ucontext_err", .place = NIC_COUNTER_DEVICE },
	[EFA_COUNT_CREATE_AH_ERR] = { "create_ah_err", .place = NIC_COUNTER_DEVICE },
	[EFA_COUNT_MMAP_ERR] = { "mmap_err", .place = NIC_COUNTER_DEVICE },
	[EFA_COUNT_RNR_NAKS] = { "rnr_naks_sent", .place = NIC_COUNTER_STATS_ONLY },
	[EFA_COUNT_CQ_OVERRUNS] = { "cq_overruns", .place = NIC_COUNTER_STATS_ONLY },
	[EFA_COUNT_COMP_CNTR_EVENTS] = { "comp_cntr_events", .place = NIC_COUNTER_STATS_ONLY },
	[EFA_COUNT_64_BIT_ID_QPS] = { "req_id_64_qps", .place = NIC_COUNTER_STATS_ONLY },
	[EFA_COUNT_64_BIT_ID_WRS] = { "req_id_64_wrs", .place = NIC_COUNTER_STATS_ONLY },
	[EFA_COUNT_EXT_MEM_CQES] = { "ext_mem_cqes", .place = NIC_COUNTER_STATS_ONLY },
};

/*
 * On parts after 0xefa2, aws-ofi-nccl tells cards apart by fields of the node GUID: a PCI domain in
 * bits 31-16, a bus in bits 15-8 and a function in bits 7-0. Here each adapter is a card of its
 * own.
 */
static uint64_t node_guid_of(const struct nic_config *config, const struct nic_identity *identity)
{
	uint64_t interface_id;

	memcpy(&interface_id, &identity->address.bytes[8], sizeof(interface_id));
	if (identity->pci_device <= 0xefa2)
		return be64toh(interface_id);
	return be64toh(interface_id) << 32 | config->index << 8;
}

static void identify(const struct nic_config *config, struct nic_identity *identity)
{
	struct efa_profile profile = efa_profile_of(config);

	*identity = (struct nic_identity){
		.address = efa_address_of(&config->host, config->index),
		.node_type = IBV_NODE_UNSPECIFIED,
		.driver_id = EFA_DRIVER_ID,
		.driver_abi_version = EFA_ABI_VERSION,
		.driver_name = "efa",
		.firmware_version = "0.0.0.0",
		.pci_vendor = EFA_PCI_VENDOR,
		.pci_device = profile.part_id,
		.pci_class = PCI_CLASS_ETHERNET,
		.link_layer = IBV_LINK_LAYER_UNSPECIFIED,
		.lmc = EFA_LMC,
		.rate = efa_rate_of(&profile)->text,
		.pkey = 0xffff,
		.gid_table_length = 1,
		.has_p2p_file = true,
	};
	identity->node_guid = node_guid_of(config, identity);
}

static bool read_gid(const struct nic_config *config, unsigned index, struct nic_gid *gid)
{
	const struct fabric_address address = efa_address_of(&config->host, config->index);

	*gid = (struct nic_gid){ .type = IBV_GID_TYPE_IB };
	memcpy(gid->raw, address.bytes, sizeof(gid->raw));
	return index == 0;
}

static size_t describe(const struct nic_config *config, struct nic_fact facts[NIC_FACT_LIMIT])
{
	struct efa_profile profile = efa_profile_of(config);
	bool has_rdma = profile.caps & (EFA_CAP_RDMA_READ | EFA_CAP_RDMA_WRITE);
	const struct nic_fact rows[] = {
		{ "vendor_part_id", profile.part_id, NIC_FACT_HEX },
		{ "rate (Gb/s)", profile.gbps, NIC_FACT_NUMBER },
		{ "RDMA read", profile.caps & EFA_CAP_RDMA_READ, NIC_FACT_YES_NO },
		{ "RDMA write", profile.caps & EFA_CAP_RDMA_WRITE, NIC_FACT_YES_NO },
		{ "unsolicited receive", profile.caps & EFA_CAP_UNSOLICITED_WRITE_RECV,
		  NIC_FACT_YES_NO },
		{ "128-byte WQEs", profile.inline_size_ex > EFA_WQE_INLINE_NARROW,
		  NIC_FACT_YES_NO },
		{ "completion counters", profile.caps & EFA_CAP_COMP_CNTR, NIC_FACT_YES_NO },
		{ "64-bit request ids", profile.caps & EFA_CAP_64_BIT_REQ_ID, NIC_FACT_YES_NO },
		{ "CQs in dma-bufs", profile.caps & EFA_CAP_CQ_WITH_EXT_MEM, NIC_FACT_YES_NO },
		{ "inline bytes", profile.inline_size_ex, NIC_FACT_NUMBER },
		{ "max_msg_sz", EFA_MAX_MSG_SIZE, NIC_FACT_NUMBER },
		{ "max_rdma_size", has_rdma ? EFA_MAX_RDMA_SIZE : 0, NIC_FACT_NUMBER },
		{ "max_sq_wr", profile.max_sq_wr, NIC_FACT_NUMBER },
		{ "max_rq_wr", EFA_MAX_RQ_WR, NIC_FACT_NUMBER },
		{ "max_sq_sge", EFA_MAX_SQ_SGE, NIC_FACT_NUMBER },
		{ "max_rq_sge", EFA_MAX_RQ_SGE, NIC_FACT_NUMBER },
		{ "sub-CQs", profile.sub_cqs, NIC_FACT_NUMBER },
		{ "max_qp", EFA_MAX_QP, NIC_FACT_NUMBER },
		{ "max_cq", EFA_MAX_CQ, NIC_FACT_NUMBER },
		{ "max_cqe", EFA_MAX_CQE, NIC_FACT_NUMBER },
		{ "max_pd", EFA_MAX_PD, NIC_FACT_NUMBER },
		{ "max_ah", EFA_MAX_AH, NIC_FACT_NUMBER },
		{ "max_mr", EFA_MAX_MR, NIC_FACT_NUMBER },
		{ "max_comp_cntr", profile.caps & EFA_CAP_COMP_CNTR ? EFA_MAX_COMP_CNTR : 0,
		  NIC_FACT_NUMBER },
	};

	memcpy(facts, rows, sizeof(rows));
	return ARRAY_SIZE(rows);
}

static const struct fault_status statuses[] = {
	{ "LOC_LEN_ERR", EFA_STATUS_LOCAL_BAD_LENGTH, false },
	{ "LOC_QP_OP_ERR", EFA_STATUS_LOCAL_INVALID_AH, false },
	{ "LOC_PROT_ERR", EFA_STATUS_LOCAL_INVALID_LKEY, false },
	{ "BAD_RESP_ERR", EFA_STATUS_REMOTE_BAD_STATUS, true },
	{ "REM_INV_REQ_ERR", EFA_STATUS_REMOTE_BAD_LENGTH, true },
	{ "REM_ACCESS_ERR", EFA_STATUS_REMOTE_BAD_ADDRESS, true },
	{ "REM_OP_ERR", EFA_STATUS_REMOTE_UNKNOWN_PEER, true },
	{ "RNR_RETRY_EXC_ERR", EFA_STATUS_REMOTE_RNR, true },
	{ "REM_INV_RD_REQ_ERR", EFA_STATUS_REMOTE_BAD_DEST_QPN, true },
	{ "REM_ABORT_ERR", EFA_STATUS_REMOTE_ABORT, true },
	{ "RESP_TIMEOUT_ERR", EFA_STATUS_LOCAL_UNRESPONSIVE_REMOTE, true },
};

static const struct fault_traits fault_traits = {
	.statuses = statuses,
	.status_count = ARRAY_SIZE(statuses),
	.labeler = &srd_labeler,
	.state_without_link = PORT_PHYSICAL_LINK_UP,
};

const struct nic_model efa_model = {
	.name = "efa",
	.summary = "AWS Elastic Fabric Adapter: SRD and UD",
	.provider_library = "libefa.so.1",
	.hooks_library = "libverbsim-libfabric.so",
	.keys = efa_keys,
	.key_count = EFA_KEY_COUNT,
	.counters = counters,
	.counter_count = EFA_COUNTER_COUNT,
	.limits = { [NIC_PDS] = EFA_MAX_PD,
		    [NIC_MRS] = EFA_MAX_MR,
		    [NIC_MR_BYTES] = EFA_MAX_MR_SIZE,
		    [NIC_AHS] = EFA_MAX_AH,
		    [NIC_CQS] = EFA_MAX_CQ,
		    [NIC_QPS] = EFA_MAX_QP,
		    [NIC_COMP_CNTRS] = EFA_MAX_COMP_CNTR },
	.driver = &efa_driver,
	.faults = &fault_traits,
	.network = &efa_network,
	.features =
		NIC_HAS(UD) | NIC_HAS(SRD) | NIC_HAS(INLINE) | NIC_HAS(WR_API) | NIC_HAS(QUERY_QP),
	.identify = identify,
	.read_gid = read_gid,
	.describe = describe,
};
