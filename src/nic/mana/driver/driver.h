/* The MANA driver. It makes the checks of Linux's driver, and those assumed of the firmware. */
#pragma once

#include "nic/core/udata.h"
#include "nic/mana/abi.h"
#include "nic/mana/device/device.h"

enum {
	MANA_PORT_CAPABILITIES = IBV_PORT_CM_SUP | IBV_PORT_IP_BASED_GIDS,
	MANA_GBPS = 100,
};

extern const struct nic_driver mana_driver;

/* Checks that a queue's buffer is page-aligned and could be pinned. Returns 0 or -errno. */
int mana_check_buffer(const struct nic_context *context, uint64_t address, uint64_t size);

/* The entries of mana_driver, by file. */
int mana_query_device(struct nic *nic, struct ib_uverbs_query_device_resp *attr,
		      struct udata *udata);
int mana_query_port(struct nic *nic, struct ib_uverbs_query_port_resp *attr);

int mana_alloc_pd(struct nic_context *context, struct udata *udata, struct nic_pd **pd);
void mana_free_pd(struct nic_pd *pd);

int mana_reg_mr(struct nic_pd *pd, const struct nic_mr_attr *attr, int pin_error,
		struct udata *udata, struct nic_mr **mr);
int mana_reg_dm_mr(struct nic_pd *pd, const struct nic_mr_attr *attr, struct nic_mr **mr);
void mana_dereg_mr(struct nic_mr *mr);
int mana_alloc_mw(struct nic_pd *pd, enum ibv_mw_type type, struct nic_mw **mw);
void mana_dealloc_mw(struct nic_mw *mw);
int mana_alloc_dm(struct nic_context *context, uint64_t length, struct nic_dm **dm);
void mana_free_dm(struct nic_dm *dm);

int mana_create_cq(struct nic_context *context, const struct nic_cq_attr *attr, struct udata *udata,
		   struct nic_cq **cq);
void mana_destroy_cq(struct nic_cq *cq);

int mana_create_qp(struct nic_pd *pd, const struct nic_qp_attr *attr, struct udata *udata,
		   struct nic_qp **qp);
void mana_destroy_qp(struct nic_qp *qp);

int mana_modify_qp(struct nic_qp *qp, const struct ib_uverbs_modify_qp *attr, struct udata *udata);

static inline struct mana_device *mana_device_of(const struct nic *nic)
{
	return container_of(nic, struct mana_device, base);
}

static inline struct mana_cq *mana_cq_of(struct nic_cq *cq)
{
	return container_of(cq, struct mana_cq, base);
}

static inline struct mana_qp *mana_qp_of(struct nic_qp *qp)
{
	return container_of(qp, struct mana_qp, base);
}
