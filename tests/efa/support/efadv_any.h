/* efadv.h for a program that must also load with an old libefa, where these verbs are NULL. */
#pragma once

#include <infiniband/efadv.h>

#pragma weak efadv_query_mr
#pragma weak efadv_query_qp_wqs
#pragma weak efadv_query_cq
#pragma weak efadv_get_max_sq_depth
#pragma weak efadv_get_max_rq_depth
#pragma weak efadv_qp_from_ibv_qp_ex

/* The first release of rdma-core with each feature, and its name: see provider_require(). */
enum {
	RELEASE_WRITE = 46,
	RELEASE_UNSOLICITED = 52,
	RELEASE_RINGS = 59,
	RELEASE_WIDE = 63,
};

#define FEATURE_WRITE RELEASE_WRITE, "RDMA write"
#define FEATURE_QUERY_MR 50, "efadv_query_mr()"
#define FEATURE_UNSOLICITED RELEASE_UNSOLICITED, "unsolicited receives"
#define FEATURE_RINGS RELEASE_RINGS, "the verbs that reveal rings"
#define FEATURE_WIDE RELEASE_WIDE, "128-byte WQEs and the depth verbs"
#define FEATURE_GENERATIONS 63, "generations in request ids"
