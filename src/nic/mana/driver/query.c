/* The device's and the port's attributes. Fields that Linux's driver leaves at 0 are 0 here too. */
#include "nic/mana/driver/driver.h"
#include "nic/rocev2/address.h"

/* From 4 KiB to 4 MiB, 1 GiB and 2 GiB. */
#define PAGE_SIZE_CAP UINT64_C(0xc07ff000)

enum {
	ACK_DELAY_CODE = 16,
	WIDTH_4X = 2,
	SPEED_EDR = 32,
};

int mana_query_device(struct nic *nic, struct ib_uverbs_query_device_resp *attr,
		      struct udata *udata)
{
	(void)nic;
	*attr = (struct ib_uverbs_query_device_resp){
		.max_mr_size = UINT64_MAX,
		.page_size_cap = PAGE_SIZE_CAP,
		.vendor_id = MANA_PCI_VENDOR,
		.vendor_part_id = MANA_DEVICE_TYPE_RDMA,
		.device_cap_flags = IBV_DEVICE_RC_RNR_NAK_GEN,
		.max_qp = MANA_MAX_QP,
		.max_qp_wr = MANA_MAX_QP_WR,
		.max_sge = MANA_MAX_RECV_SGE,
		.max_sge_rd = MANA_MAX_RECV_SGE,
		.max_cq = MANA_MAX_CQ,
		.max_cqe = MANA_MAX_QP_WR,
		.max_mr = MANA_MAX_MR,
		.max_pd = MANA_MAX_PD,
		.max_qp_rd_atom = MANA_MAX_RD_ATOMIC,
		.max_qp_init_rd_atom = MANA_MAX_RD_ATOMIC,
		.max_res_rd_atom = MANA_MAX_RD_ATOMIC * MANA_MAX_QP,
		.atomic_cap = IBV_ATOMIC_NONE,
		.max_ah = INT32_MAX,
		.max_pkeys = 1,
		.local_ca_ack_delay = ACK_DELAY_CODE,
	};
	return udata_expect_nothing(udata);
}

int mana_query_port(struct nic *nic, struct ib_uverbs_query_port_resp *attr)
{
	*attr = (struct ib_uverbs_query_port_resp){
		.port_cap_flags = MANA_PORT_CAPABILITIES,
		.max_mtu = IBV_MTU_4096,
		.active_mtu = roce_active_mtu(nic->config),
		.max_msg_sz = MANA_MAX_MSG_SIZE,
		.gid_tbl_len = MANA_GID_TABLE_SIZE,
		.pkey_tbl_len = 1,
		.active_width = WIDTH_4X,
		.active_speed = SPEED_EDR,
	};
	return 0;
}
