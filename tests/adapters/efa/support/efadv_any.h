/* efadv.h for a program that must also load with an old libefa, where these verbs are NULL. */
#pragma once

#include <infiniband/efadv.h>

#include "verbs/comp_cntr_api.h"

#pragma weak efadv_query_mr
#pragma weak efadv_query_qp_wqs
#pragma weak efadv_query_cq
#pragma weak efadv_get_max_sq_depth
#pragma weak efadv_get_max_rq_depth
#pragma weak efadv_qp_from_ibv_qp_ex
#pragma weak efadv_create_comp_cntr
#pragma weak _ibv_query_comp_cntr_caps
#pragma weak ibv_create_comp_cntr
#pragma weak ibv_destroy_comp_cntr
#pragma weak ibv_set_comp_cntr
#pragma weak ibv_set_err_comp_cntr
#pragma weak ibv_inc_comp_cntr
#pragma weak ibv_inc_err_comp_cntr
#pragma weak ibv_read_comp_cntr
#pragma weak ibv_read_err_comp_cntr
#pragma weak ibv_qp_attach_comp_cntr

/* The first release of rdma-core with each feature. */
enum {
	RELEASE_WRITE = 46,
	RELEASE_QUERY_MR = 50,
	RELEASE_UNSOLICITED = 52,
	RELEASE_RINGS = 59,     /* the verbs that reveal rings, and CQs in dma-bufs */
	RELEASE_WIDE = 63,      /* 128-byte WQEs and the depth verbs */
	RELEASE_COMP_CNTR = 65, /* completion counters and 64-bit request ids */
};
