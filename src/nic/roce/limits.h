/*
 * roce's identity and limits. They are Soft-RoCE's, except where a real card has less: a program
 * that passes here must not lean on the difference. CQs are as deep as a card's, since libfabric's
 * rxm needs more entries than Soft-RoCE has.
 */
#pragma once

#include "nic/rocev2/address.h"

enum {
	ROCE_VENDOR_ID = 0xffffff,
	/* Soft-RoCE has no PCI parent, but cards do. No maker has this vendor id. */
	ROCE_PCI_VENDOR = 0x1234,
	ROCE_PCI_DEVICE = 0x4791,
	ROCE_DEVICE_FLAGS = 0x01223c76,
	ROCE_PORT_FLAGS = IBV_PORT_CM_SUP,
	ROCE_GBPS = 100,
	ROCE_COMP_VECTORS = 8,

	ROCE_MAX_QP = 1048560,
	ROCE_MAX_QP_WR = 1 << 20,
	ROCE_MAX_SGE = 32,
	ROCE_MAX_INLINE = 512,
	ROCE_MAX_CQ = 1 << 20,
	ROCE_MAX_PD = 1 << 20,
	ROCE_MAX_MR = 524287,
	ROCE_MAX_MW = 524287,
	ROCE_MAX_RES_RD_ATOMIC = 258048,
	ROCE_MAX_SRQ = 917503,
	ROCE_MAX_SRQ_SGE = 27,
	ROCE_MAX_AH = 32767,
	ROCE_MAX_MCAST_GRP = 8192,
	ROCE_MAX_MCAST_QP_ATTACH = 56,
	ROCE_MAX_PKEYS = 64,

	/* A real card's. */
	ROCE_LEAST_INLINE = 60,
	ROCE_MAX_RD_ATOMIC = 16,
	ROCE_MAX_MSG_SIZE = 1 << 30,
	ROCE_GID_TABLE_LENGTH = 256,
	ROCE_MAX_CQE = (1 << 22) - 1,

	/* A QP number's top byte is its process's slot plus one. 0xff is left to multicast. */
	ROCE_QPN_SLOT = 0xff0000,
	ROCE_SLOTS = 254,
	ROCE_QPS_PER_SLOT = 1 << 16,
};

enum {
	ROCE_KEY_MAX_CQE = ROCE_KEY_COUNT
};

static inline uint32_t roce_max_cqe(const struct nic_config *config)
{
	int64_t given = config->key_values[ROCE_KEY_MAX_CQE];

	return given == NIC_KEY_UNSET ? ROCE_MAX_CQE : (uint32_t)given;
}
