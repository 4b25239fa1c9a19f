/* QPs of any size, on any adapter. */
#pragma once

#include "pair/qp_kind.h"

/* One that `kind` can connect and post sends to. NULL, with errno set, if it is refused. */
struct ibv_qp *queues_create_qp(const struct qp_kind *kind, struct ibv_pd *pd,
				struct ibv_cq *send_cq, struct ibv_cq *recv_cq,
				struct ibv_qp_cap cap);
