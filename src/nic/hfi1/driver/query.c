/* The device's limits, capabilities and port attributes, as the driver reports them. */
#include <endian.h>

#include "nic/hfi1/driver/driver.h"

#define FIRMWARE_VERSION (UINT64_C(1) << 32 | 27 << 16)
#define GID_PREFIX UINT64_C(0xfe80000000000000)

/* Codes of InfiniBand's PortInfo. */
enum {
	WIDTH_4X = 2,
	SPEED_EDR = 32,
	EIGHT_VIRTUAL_LANES = 4,
};

enum {
	PAGE_SIZE_CAP = 0x1000
};

/* Only GID 0 has a GUID. A subnet manager would assign the others. */
union ibv_gid hfi1_gid(const struct nic_config *config, unsigned index)
{
	return (union ibv_gid){ .global = { htobe64(GID_PREFIX),
					    index ? 0
						  : htobe64(hfi1_guid_of_host(&config->host)) } };
}

struct ib_uverbs_query_device_resp hfi1_limits(const struct nic_config *config)
{
	return (struct ib_uverbs_query_device_resp){
		.fw_ver = FIRMWARE_VERSION,
		.sys_image_guid = htobe64(hfi1_guid_of_host(&config->first_host)),
		.max_mr_size = UINT64_MAX,
		.page_size_cap = PAGE_SIZE_CAP,
		.vendor_id = HFI1_VENDOR_OUI,
		.vendor_part_id = HFI1_PCI_DEVICE,
		.hw_ver = HFI1_HARDWARE_VERSION,
		.max_qp = HFI1_MAX_QP,
		.max_qp_wr = hfi1_profile_of(config).max_qp_wr,
		.device_cap_flags = HFI1_DEVICE_FLAGS,
		.max_sge = HFI1_MAX_SGE,
		.max_sge_rd = HFI1_MAX_SGE,
		.max_cq = HFI1_MAX_CQ,
		.max_cqe = HFI1_MAX_CQE,
		.max_mr = HFI1_MAX_MR,
		.max_pd = HFI1_MAX_PD,
		.max_qp_rd_atom = HFI1_MAX_DEST_RD_ATOMIC,
		.max_qp_init_rd_atom = HFI1_MAX_RD_ATOMIC,
		.atomic_cap = IBV_ATOMIC_GLOB,
		.max_mcast_grp = HFI1_MAX_MCAST_GRP,
		.max_mcast_qp_attach = HFI1_MAX_MCAST_QP_ATTACH,
		.max_total_mcast_qp_attach = HFI1_MAX_MCAST_GRP * HFI1_MAX_MCAST_QP_ATTACH,
		.max_ah = HFI1_MAX_AH,
		.max_srq = HFI1_MAX_SRQ,
		.max_srq_wr = HFI1_MAX_SRQ_WR,
		.max_srq_sge = HFI1_MAX_SRQ_SGE,
		.max_pkeys = HFI1_PKEYS,
	};
}

int hfi1_query_device(struct nic *nic, struct ib_uverbs_query_device_resp *attr,
		      struct udata *udata)
{
	if (udata->request_size || udata->reply_size)
		return refuse(EINVAL, "query_device takes and gives no driver data");
	*attr = hfi1_limits(nic->config);
	return 0;
}

int hfi1_query_port(struct nic *nic, struct ib_uverbs_query_port_resp *attr)
{
	*attr = (struct ib_uverbs_query_port_resp){
		.port_cap_flags = HFI1_PORT_FLAGS,
		.max_msg_sz = IB_MESSAGE_LIMIT,
		.gid_tbl_len = HFI1_GIDS,
		.pkey_tbl_len = HFI1_PKEYS,
		.lid = hfi1_lid_of_host(&nic->config->host),
		.max_mtu = HFI1_MTU,
		.active_mtu = HFI1_MTU,
		.max_vl_num = EIGHT_VIRTUAL_LANES,
		.active_width = WIDTH_4X,
		.active_speed = SPEED_EDR,
	};
	return 0;
}
