/* The hfi1 driver: what it adds to the InfiniBand core in nic/ib, following Linux's driver. */
#pragma once

#include "nic/hfi1/abi.h"
#include "nic/hfi1/address.h"
#include "nic/hfi1/profile.h"
#include "nic/ib/driver.h"
#include "transport/tid/context.h"
#include "transport/tid/tid.h"

extern const struct nic_driver hfi1_driver;

/* query.c */
union ibv_gid hfi1_gid(const struct nic_config *config, unsigned index);
struct ib_uverbs_query_device_resp hfi1_limits(const struct nic_config *config);
int hfi1_query_device(struct nic *nic, struct ib_uverbs_query_device_resp *attr,
		      struct udata *udata);
int hfi1_query_port(struct nic *nic, struct ib_uverbs_query_port_resp *attr);

/* post.c */
int hfi1_post_send(struct nic_qp *qp, const struct ibv_send_wr *wr, struct nic_ah *ah);
int hfi1_post_recv(struct nic_qp *qp, const struct ibv_recv_wr *wr);
int hfi1_post_srq_recv(struct nic_srq *srq, const struct ibv_recv_wr *wr);
int hfi1_poll_cq(struct nic_cq *cq, uint32_t limit, struct ib_uverbs_wc *wcs);
