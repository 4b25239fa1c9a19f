/* The entries of a struct nic_driver that the InfiniBand core supplies (device.h). */
#pragma once

#include "nic/core/resource.h"
#include "nic/core/udata.h"
#include "nic/ib/device.h"
#include "util/log.h"

/*
 * Call from the driver's open(), on a zeroed `device` with `limits` and `mtu` set.
 * ib_device_close() frees `device`.
 */
void ib_device_init(struct ib_device *device, const struct ib_traits *traits);
void ib_device_close(struct nic *nic);
void ib_forget_qps(struct nic *nic);
struct ib_port *ib_port_of(struct nic *nic);

int ib_alloc_pd(struct nic_context *context, struct udata *udata, struct nic_pd **pd);
void ib_free_pd(struct nic_pd *pd);
void ib_dereg_mr(struct nic_mr *mr);
int ib_create_ah(struct nic_pd *pd, const struct ib_uverbs_ah_attr *attr, struct udata *udata,
		 struct nic_ah **ah);
void ib_destroy_ah(struct nic_ah *ah);

int ib_create_cq(struct nic_context *context, const struct nic_cq_attr *attr, struct udata *udata,
		 struct nic_cq **cq);
int ib_resize_cq(struct nic_cq *cq, uint32_t depth, struct udata *udata);
int ib_arm_cq(struct nic_cq *cq, bool solicited_only);
void ib_destroy_cq(struct nic_cq *cq);

int ib_create_srq(struct nic_pd *pd, const struct ibv_srq_attr *attr, struct nic_listener *listener,
		  struct udata *udata, struct nic_srq **srq);
int ib_modify_srq(struct nic_srq *srq, const struct ibv_srq_attr *attr, uint32_t mask,
		  struct udata *udata);
int ib_query_srq(struct nic_srq *srq, struct ibv_srq_attr *attr);
void ib_destroy_srq(struct nic_srq *srq);

int ib_create_qp(struct nic_pd *pd, const struct nic_qp_attr *attr, struct udata *udata,
		 struct nic_qp **qp);
void ib_destroy_qp(struct nic_qp *qp);

int ib_modify_qp(struct nic_qp *qp, const struct ib_uverbs_modify_qp *attr, struct udata *udata);
int ib_query_qp(struct nic_qp *qp, uint32_t mask, struct ib_uverbs_query_qp_resp *attr);

void ib_sample_qp(struct nic_qp *qp, struct nic_qp_sample *sample);
void ib_sq_doorbell(struct nic_qp *qp);
void ib_claim_qp(struct nic_qp *qp, struct shard *shard);

/*
 * The entries that no adapter changes. The others above, which create or modify an object, an
 * adapter may use as they are, or call after checks of its own.
 */
#define IB_DRIVER_ENTRIES                                                                          \
	.ib_port = ib_port_of, .alloc_pd = ib_alloc_pd, .free_pd = ib_free_pd,                     \
	.dereg_mr = ib_dereg_mr, .resize_cq = ib_resize_cq, .arm_cq = ib_arm_cq,                   \
	.destroy_cq = ib_destroy_cq, .modify_srq = ib_modify_srq, .query_srq = ib_query_srq,       \
	.destroy_srq = ib_destroy_srq, .query_qp = ib_query_qp, .sample_qp = ib_sample_qp,         \
	.destroy_qp = ib_destroy_qp, .attach_mcast = ib_attach_mcast,                              \
	.detach_mcast = ib_detach_mcast, .sq_doorbell = ib_sq_doorbell, .claim_qp = ib_claim_qp

static inline struct ib_cq *ib_cq_of(struct nic_cq *cq)
{
	return container_of(cq, struct ib_cq, base);
}

static inline struct ib_srq *ib_srq_of(struct nic_srq *srq)
{
	return container_of(srq, struct ib_srq, base);
}
