/* MANA's limits. Those that its firmware reports are assumed: no real listing was found. */
#pragma once

#include "nic/mana/rings.h"

enum {
	MANA_PCI_DEVICE = 0x00ba,
	MANA_DEVICE_TYPE_RDMA = 3, /* reported as vendor_part_id */
	MANA_GID_TABLE_SIZE = 16,
	MANA_MAX_SEND_SGE =
		(MANA_MAX_SEND_WQE - sizeof(struct mana_send_wqe)) / sizeof(struct mana_sge),
	MANA_MAX_RECV_SGE =
		(MANA_MAX_RECV_WQE - sizeof(struct mana_recv_wqe)) / sizeof(struct mana_sge),
	MANA_MAX_PD = 0x6000,
	MANA_MAX_MSG_SIZE = 16 << 20,

	/* From the firmware. */
	MANA_MAX_QP_WR = 2048,
	MANA_MAX_QP = 16384,
	MANA_MAX_CQ = 16384,
	MANA_MAX_MR = 65536,
	MANA_MAX_DM_BYTES = 64 << 20,
	MANA_MAX_RD_ATOMIC = 16,
	MANA_COMP_VECTORS = 8,
};
