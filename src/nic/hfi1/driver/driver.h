/* The hfi1 driver: the control rules of Linux's hfi1 and rdmavt, with their errors. */
#pragma once

#include "nic/core/udata.h"
#include "nic/hfi1/device/device.h"
#include "util/log.h"

extern const struct nic_driver hfi1_driver;

/* Zeroed memory for one more of at most `limit` objects that are called `what`, or NULL. */
void *hfi1_allocate(size_t size, uint32_t *count, uint32_t limit, const char *what);
void hfi1_release(void *object, uint32_t *count);

/* Tells the provider where to map the ring. */
static inline void hfi1_offer_ring(struct udata *udata, const struct hfi1_queue *queue)
{
	udata_reply(udata, &(struct hfi1_ring_reply){ queue->mapping.key },
		    sizeof(struct hfi1_ring_reply));
}

union ibv_gid hfi1_gid(const struct nic_config *config, unsigned index);

/* What an AH and a connected QP's address must both pass. Returns 0 or -EINVAL. */
int hfi1_check_path(uint8_t service_level, uint8_t static_rate);

/* The entries of hfi1_driver, by file. */
int hfi1_query_device(struct nic *nic, struct ib_uverbs_query_device_resp *attr,
		      struct udata *udata);
int hfi1_query_port(struct nic *nic, struct ib_uverbs_query_port_resp *attr);

int hfi1_alloc_pd(struct nic_context *context, struct udata *udata, struct nic_pd **pd);
void hfi1_free_pd(struct nic_pd *pd);
int hfi1_reg_mr(struct nic_pd *pd, const struct nic_mr_attr *attr, int pin_error,
		struct udata *udata, struct nic_mr **mr);
void hfi1_dereg_mr(struct nic_mr *mr);
int hfi1_create_ah(struct nic_pd *pd, const struct ib_uverbs_ah_attr *attr, struct udata *udata,
		   struct nic_ah **ah);
void hfi1_destroy_ah(struct nic_ah *ah);

int hfi1_create_cq(struct nic_context *context, const struct nic_cq_attr *attr, struct udata *udata,
		   struct nic_cq **cq);
int hfi1_resize_cq(struct nic_cq *cq, uint32_t depth, struct udata *udata);
int hfi1_poll_cq(struct nic_cq *cq, uint32_t limit, struct ib_uverbs_wc *wcs);
int hfi1_arm_cq(struct nic_cq *cq, bool solicited_only);
void hfi1_destroy_cq(struct nic_cq *cq);

int hfi1_create_srq(struct nic_pd *pd, const struct ibv_srq_attr *attr,
		    struct nic_listener *listener, struct udata *udata, struct nic_srq **srq);
int hfi1_modify_srq(struct nic_srq *srq, const struct ibv_srq_attr *attr, uint32_t mask,
		    struct udata *udata);
int hfi1_query_srq(struct nic_srq *srq, struct ibv_srq_attr *attr);
int hfi1_post_srq_recv(struct nic_srq *srq, const struct ibv_recv_wr *wr);
void hfi1_destroy_srq(struct nic_srq *srq);

int hfi1_create_qp(struct nic_pd *pd, const struct nic_qp_attr *attr, struct udata *udata,
		   struct nic_qp **qp);
int hfi1_post_recv(struct nic_qp *qp, const struct ibv_recv_wr *wr);
void hfi1_destroy_qp(struct nic_qp *qp);

int hfi1_modify_qp(struct nic_qp *qp, const struct ib_uverbs_modify_qp *attr, struct udata *udata);
int hfi1_query_qp(struct nic_qp *qp, uint32_t mask, struct ib_uverbs_query_qp_resp *attr);

static inline struct hfi1_cq *hfi1_cq_of(struct nic_cq *cq)
{
	return container_of(cq, struct hfi1_cq, base);
}

static inline struct hfi1_srq *hfi1_srq_of(struct nic_srq *srq)
{
	return container_of(srq, struct hfi1_srq, base);
}
