/* The device's limits, capabilities and port attributes. */
#include <endian.h>

#include "nic/roce/driver/driver.h"
#include "nic/roce/limits.h"

#define PAGE_SIZE_CAP UINT64_C(0xfffff000)
/* Bits 38 to 40: both kinds of flush, and atomic write. */
#define EXTENDED_DEVICE_FLAGS (UINT64_C(7) << 38)

enum {
	ACK_DELAY_CODE = 15,
	WIDTH_4X = 2,
	SPEED_EDR = 32,
	SPEED_UNITS_PER_GBPS = 10,
	ONE_VIRTUAL_LANE = 1,
	ODP_EVERY_OPERATION = 0xff,
};

struct ib_uverbs_query_device_resp roce_limits(const struct nic_config *config)
{
	struct nic_identity identity;

	config->model->identify(config, &identity);
	return (struct ib_uverbs_query_device_resp){
		.sys_image_guid = htobe64(identity.system_guid),
		.max_mr_size = UINT64_MAX,
		.page_size_cap = PAGE_SIZE_CAP,
		.vendor_id = ROCE_VENDOR_ID,
		.max_qp = ROCE_MAX_QP,
		.max_qp_wr = ROCE_MAX_QP_WR,
		.device_cap_flags = ROCE_DEVICE_FLAGS,
		.max_sge = ROCE_MAX_SGE,
		.max_sge_rd = ROCE_MAX_SGE,
		.max_cq = ROCE_MAX_CQ,
		.max_cqe = roce_max_cqe(config),
		.max_mr = ROCE_MAX_MR,
		.max_pd = ROCE_MAX_PD,
		.max_qp_rd_atom = ROCE_MAX_RD_ATOMIC,
		.max_res_rd_atom = ROCE_MAX_RES_RD_ATOMIC,
		.max_qp_init_rd_atom = ROCE_MAX_RD_ATOMIC,
		.atomic_cap = IBV_ATOMIC_HCA,
		.max_mw = ROCE_MAX_MW,
		.max_mcast_grp = ROCE_MAX_MCAST_GRP,
		.max_mcast_qp_attach = ROCE_MAX_MCAST_QP_ATTACH,
		.max_total_mcast_qp_attach = ROCE_MAX_MCAST_GRP * ROCE_MAX_MCAST_QP_ATTACH,
		.max_ah = ROCE_MAX_AH,
		.max_srq = ROCE_MAX_SRQ,
		.max_srq_wr = ROCE_MAX_QP_WR,
		.max_srq_sge = ROCE_MAX_SRQ_SGE,
		.max_pkeys = ROCE_MAX_PKEYS,
		.local_ca_ack_delay = ACK_DELAY_CODE,
	};
}

int roce_query_device(struct nic *nic, struct ib_uverbs_query_device_resp *attr,
		      struct udata *udata)
{
	(void)udata;
	*attr = roce_limits(nic->config);
	return 0;
}

void roce_query_device_ex(struct nic *nic, struct ib_uverbs_ex_query_device_resp *attr)
{
	(void)nic;
	attr->device_cap_flags_ex |= EXTENDED_DEVICE_FLAGS;
	attr->odp_caps.general_caps = IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT;
	attr->odp_caps.per_transport_caps.rc_odp_caps = ODP_EVERY_OPERATION;
	attr->odp_caps.per_transport_caps.ud_odp_caps =
		IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_SRQ_RECV;
}

int roce_query_port(struct nic *nic, struct ib_uverbs_query_port_resp *attr)
{
	const struct fabric_address address = roce_address_of(&nic->config->host);
	struct counters totals = { 0 };

	(void)counters_sum_adapter(nic->config->fabric, &address, &totals);
	*attr = (struct ib_uverbs_query_port_resp){
		.port_cap_flags = ROCE_PORT_FLAGS,
		.max_msg_sz = ROCE_MAX_MSG_SIZE,
		.qkey_viol_cntr =
			(uint32_t)MIN_OF(totals.value[COUNTER_QKEY_VIOLATIONS], UINT16_MAX),
		.gid_tbl_len = ROCE_GID_TABLE_LENGTH,
		.pkey_tbl_len = 1,
		.max_mtu = IBV_MTU_4096,
		.active_mtu = container_of(nic, struct ib_device, base)->mtu,
		.max_vl_num = ONE_VIRTUAL_LANE,
		.active_width = WIDTH_4X,
		.active_speed = SPEED_EDR,
	};
	return 0;
}

int roce_query_port_speed(struct nic *nic, uint64_t *speed)
{
	(void)nic;
	*speed = (uint64_t)ROCE_GBPS * SPEED_UNITS_PER_GBPS;
	return 0;
}
