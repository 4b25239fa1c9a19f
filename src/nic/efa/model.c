/* EFA as the command line and sysfs see it. */
#include "nic/efa/model.h"

#include <endian.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <string.h>

#include "nic/core/counter_names.h"
#include "nic/core/faults.h"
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
	[EFA_COUNT_SEND_BYTES] = { "send_bytes", NIC_COUNTER_PORT },
	[EFA_COUNT_SEND_WRS] = { "send_wrs", NIC_COUNTER_PORT },
	[EFA_COUNT_RECV_BYTES] = { "recv_bytes", NIC_COUNTER_PORT },
	[EFA_COUNT_RECV_WRS] = { "recv_wrs", NIC_COUNTER_PORT },
	[EFA_COUNT_READ_WRS] = { "rdma_read_wrs", NIC_COUNTER_PORT },
	[EFA_COUNT_READ_BYTES] = { "rdma_read_bytes", NIC_COUNTER_PORT },
	[EFA_COUNT_READ_WR_ERR] = { "rdma_read_wr_err", NIC_COUNTER_PORT },
	[EFA_COUNT_READ_RESP_BYTES] = { "rdma_read_resp_bytes", NIC_COUNTER_PORT },
	[EFA_COUNT_WRITE_WRS] = { "rdma_write_wrs", NIC_COUNTER_PORT },
	[EFA_COUNT_WRITE_BYTES] = { "rdma_write_bytes", NIC_COUNTER_PORT },
	[EFA_COUNT_WRITE_WR_ERR] = { "rdma_write_wr_err", NIC_COUNTER_PORT },
	[EFA_COUNT_WRITE_RECV_BYTES] = { "rdma_write_recv_bytes", NIC_COUNTER_PORT },
	[EFA_COUNT_RETRANS_TIMEOUTS] = { "retrans_timeout_events", NIC_COUNTER_PORT },
	[EFA_COUNT_UNRESPONSIVE_REMOTE] = { "unresponsive_remote_events", NIC_COUNTER_PORT },
	[EFA_COUNT_IMPAIRED_REMOTE] = { "impaired_remote_conn_events", NIC_COUNTER_PORT },
	[EFA_COUNT_SUBMITTED_CMDS] = { "submitted_cmds", NIC_COUNTER_DEVICE },
	[EFA_COUNT_COMPLETED_CMDS] = { "completed_cmds", NIC_COUNTER_DEVICE },
	[EFA_COUNT_CMDS_ERR] = { "cmds_err", NIC_COUNTER_DEVICE },
	[EFA_COUNT_NO_COMPLETION_CMDS] = { "no_completion_cmds", NIC_COUNTER_DEVICE },
	[EFA_COUNT_KEEP_ALIVE] = { "keep_alive_rcvd", NIC_COUNTER_DEVICE },
	[EFA_COUNT_ALLOC_PD_ERR] = { "alloc_pd_err", NIC_COUNTER_DEVICE },
	[EFA_COUNT_CREATE_QP_ERR] = { "create_qp_err", NIC_COUNTER_DEVICE },
	[EFA_COUNT_CREATE_CQ_ERR] = { "create_cq_err", NIC_COUNTER_DEVICE },
	[EFA_COUNT_REG_MR_ERR] = { "reg_mr_err", NIC_COUNTER_DEVICE },
	[EFA_COUNT_ALLOC_CONTEXT_ERR] = { "alloc_ucontext_err", NIC_COUNTER_DEVICE },
	[EFA_COUNT_CREATE_AH_ERR] = { "create_ah_err", NIC_COUNTER_DEVICE },
	[EFA_COUNT_MMAP_ERR] = { "mmap_err", NIC_COUNTER_DEVICE },
	[EFA_COUNT_RNR_NAKS] = { "rnr_naks_sent", NIC_COUNTER_STATS_ONLY },
	[EFA_COUNT_CQ_OVERRUNS] = { "cq_overruns", NIC_COUNTER_STATS_ONLY },
};

static void identify(const struct nic_config *config, struct nic_identity *identity)
{
	struct efa_profile profile = efa_profile_of(config);
	uint64_t interface_id;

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
		.gid_count = 1,
		.gids[0].type = IBV_GID_TYPE_IB,
	};
	memcpy(identity->gids[0].raw, identity->address.bytes, sizeof(identity->gids[0].raw));
	memcpy(&interface_id, &identity->gids[0].raw[8], sizeof(interface_id));
	identity->node_guid = be64toh(interface_id);
}

static size_t describe(const struct nic_config *config, struct nic_fact facts[NIC_FACT_LIMIT])
{
	struct efa_profile profile = efa_profile_of(config);
	bool has_rdma = profile.caps & (EFA_CAP_RDMA_READ | EFA_CAP_RDMA_WRITE);
	const struct {
		const char *name;
		enum {
			NUMBER,
			HEX,
			YES_NO
		} form;
		uint32_t value;
	} rows[] = {
		{ "vendor_part_id", HEX, profile.part_id },
		{ "rate (Gb/s)", NUMBER, profile.gbps },
		{ "RDMA read", YES_NO, profile.caps & EFA_CAP_RDMA_READ },
		{ "RDMA write", YES_NO, profile.caps & EFA_CAP_RDMA_WRITE },
		{ "unsolicited receive", YES_NO, profile.caps & EFA_CAP_UNSOLICITED_WRITE_RECV },
		{ "128-byte WQEs", YES_NO, profile.inline_size_ex > EFA_WQE_INLINE_NARROW },
		{ "inline bytes", NUMBER, profile.inline_size_ex },
		{ "max_msg_sz", NUMBER, EFA_MAX_MSG_SIZE },
		{ "max_rdma_size", NUMBER, has_rdma ? EFA_MAX_RDMA_SIZE : 0 },
		{ "max_sq_wr", NUMBER, profile.max_sq_wr },
		{ "max_rq_wr", NUMBER, EFA_MAX_RQ_WR },
		{ "max_sq_sge", NUMBER, EFA_MAX_SQ_SGE },
		{ "max_rq_sge", NUMBER, EFA_MAX_RQ_SGE },
		{ "sub-CQs", NUMBER, profile.sub_cqs },
		{ "max_qp", NUMBER, EFA_MAX_QP },
		{ "max_cq", NUMBER, EFA_MAX_CQ },
		{ "max_cqe", NUMBER, EFA_MAX_CQE },
		{ "max_pd", NUMBER, EFA_MAX_PD },
		{ "max_ah", NUMBER, EFA_MAX_AH },
		{ "max_mr", NUMBER, EFA_MAX_MR },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		char *text = facts[i].value;
		size_t size = sizeof(facts[i].value);

		facts[i].name = rows[i].name;
		if (rows[i].form == YES_NO)
			(void)snprintf(text, size, "%s", rows[i].value ? "yes" : "no");
		else
			(void)snprintf(text, size, rows[i].form == HEX ? "%#x" : "%u",
				       rows[i].value);
	}
	return ARRAY_SIZE(rows);
}

static const struct nic_failure failures[] = {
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

static const struct nic_fault_traits fault_traits = {
	.failures = failures,
	.failure_count = ARRAY_SIZE(failures),
	.labeler = &srd_labeler,
	.state_without_link = NIC_PHYSICAL_LINK_UP,
};

const struct nic_model efa_model = {
	.name = "efa",
	.summary = "AWS Elastic Fabric Adapter: SRD and UD",
	.provider_library = "libefa.so.1",
	.keys = efa_keys,
	.key_count = EFA_KEY_COUNT,
	.counters = counters,
	.counter_count = EFA_COUNTER_COUNT,
	.driver = &efa_driver,
	.faults = &fault_traits,
	.network = &efa_network,
	.identify = identify,
	.describe = describe,
};
