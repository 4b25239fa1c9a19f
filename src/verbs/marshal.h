/* Conversions between the attribute structures of verbs.h and the kernel's. */
#pragma once

#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>

/* For any of the kernel's structures that spell out the fields of a struct ibv_qp_cap. */
#define COPY_QP_CAP(to, from)                                                                      \
	do {                                                                                       \
		(to)->max_send_wr = (from)->max_send_wr;                                           \
		(to)->max_recv_wr = (from)->max_recv_wr;                                           \
		(to)->max_send_sge = (from)->max_send_sge;                                         \
		(to)->max_recv_sge = (from)->max_recv_sge;                                         \
		(to)->max_inline_data = (from)->max_inline_data;                                   \
	} while (0)

void marshal_ah_attr(struct ib_uverbs_ah_attr *to, const struct ibv_ah_attr *from);

/* Fills in the attributes that `mask` names, and zeroes the rest. */
void marshal_qp_changes(struct ib_uverbs_modify_qp *to, const struct ibv_qp_attr *from, int mask);

void unmarshal_qp_attr(struct ibv_qp_attr *to, const struct ib_uverbs_query_qp_resp *from);
