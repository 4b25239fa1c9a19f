/* efadv.h for a program that must also load with an old libefa, where these verbs are NULL. */
#pragma once

#include <infiniband/efadv.h>

#pragma weak efadv_query_mr
#pragma weak efadv_query_qp_wqs
#pragma weak efadv_query_cq
#pragma weak efadv_get_max_sq_depth
#pragma weak efadv_get_max_rq_depth
#pragma weak efadv_qp_from_ibv_qp_ex

/* The first release of rdma-core with each feature. */
enum {
	RELEASE_WRITE = 46,
	RELEASE_QUERY_MR = 50,
	RELEASE_UNSOLICITED = 52,
	RELEASE_RINGS = 59, /* the verbs that reveal rings */
	RELEASE_WIDE = 63,  /* 128-byte WQEs and the depth verbs */
};
