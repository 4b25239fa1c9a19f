/* hfi1's identity and limits, which are Linux's defaults, and the keys that change them. */
#pragma once

#include <infiniband/verbs.h>

#include "nic/core/model.h"

enum {
	HFI1_VENDOR_OUI = 0x1175,
	HFI1_PCI_VENDOR = 0x8086,
	HFI1_PCI_DEVICE = 0x24f0,
	HFI1_HARDWARE_VERSION = 0x10,
	HFI1_DEVICE_FLAGS = 0x00203d06,
	HFI1_PORT_FLAGS = 0x00400020,
	HFI1_GBPS = 100,

	HFI1_MAX_QP = 32768,
	HFI1_DEFAULT_MAX_QP_WRS = 0x3fff,
	HFI1_MAX_SGE = 96,
	HFI1_MAX_DEST_RD_ATOMIC = 16,
	HFI1_MAX_RD_ATOMIC = 255,
	HFI1_MAX_CQ = 0x1ffff,
	HFI1_MAX_CQE = 0x2fffff,
	HFI1_MAX_MR = 65536,
	HFI1_MAX_PD = 0xffff,
	HFI1_MAX_AH = 0xffff,
	HFI1_MAX_SRQ = 1024,
	HFI1_MAX_SRQ_WR = 0x1ffff,
	HFI1_MAX_SRQ_SGE = 128,
	HFI1_MAX_MCAST_GRP = 0x4000,
	HFI1_MAX_MCAST_QP_ATTACH = 16,

	HFI1_GIDS = 5,
	HFI1_PKEYS = 16,
	HFI1_SERVICE_LEVELS = 32,
	HFI1_MTU = IBV_MTU_4096,
	HFI1_MTU_8192 = 6,  /* accepted, but never advertised */
	HFI1_MTU_10240 = 7, /* the link's own MTU; as a path MTU, it is reduced to 8192 */
};

/* No send queue may have an entry of this number, which TID RDMA uses for "none". */
#define HFI1_INVALID_QUEUE_INDEX UINT32_MAX

enum hfi1_key {
	HFI1_KEY_TID_RDMA,
	HFI1_KEY_MAX_QP_WRS,
	HFI1_KEY_COUNT,
};

extern const struct nic_key hfi1_keys[HFI1_KEY_COUNT];

struct hfi1_profile {
	uint32_t max_qp_wr;
	bool has_tid_rdma;
};

struct hfi1_profile hfi1_profile_of(const struct nic_config *config);
