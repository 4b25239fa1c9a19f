/* The checker's picture of CQs, SRQs and QPs. Each constructor gives NULL without memory. */
#pragma once

#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>

#include "check/mrs.h"
#include "util/list.h"

struct check_cq {
	const char *adapter_name;
	uint32_t handle;
	uint32_t depth;
	uint64_t demand; /* the slots that the program asked for, in its QPs' own queues */
	const struct stack *site;
	bool is_wrapped; /* posts.h is told of each poll */
	uint64_t receives_in;
	uint64_t receives_out;
};

/* A post that the device has yet to come to. */
struct announcement {
	uint64_t wr_id;
	const struct stack *site;
	bool is_inline;
};

/* A QP, or an SRQ, which has only the first part. */
struct check_qp {
	char name[48];
	struct check_domain domain;
	struct list receives; /* posted, oldest first */

	uint32_t qpn;
	struct ibv_qp_cap cap;
	uint32_t send_demand;
	uint32_t receive_demand;
	struct check_cq *send_cq;
	struct check_cq *recv_cq;
	struct check_qp *srq;
	uint32_t peer_qpn; /* if it is connected */
	uint32_t access;
	uint8_t path_mtu;
	uint8_t reads_in;

	struct receive *receive; /* the one that the device took last, or NULL */
	struct list requests;    /* in the device's hands, oldest first */
	uint64_t requests_begun;
	uint64_t begun_before_receive; /* how many, when the device took `receive` */
	uint32_t unsignaled_run;
	uint32_t announced_count;
	uint32_t oldest_announced;
	uint32_t announcement_room; /* a power of two */
	struct announcement announcements[];
};

struct check_cq *check_cq_new(const char *adapter_name, uint32_t handle, uint32_t depth);
void check_cq_free(struct check_cq *cq);

struct check_qp_attr {
	const char *adapter_name;
	struct check_domain domain;
	uint32_t number;
	struct ibv_qp_cap cap;
	bool is_cap_rounded;      /* up from what the program asked for, by less than half */
	struct check_cq *send_cq; /* NULL for an SRQ */
	struct check_cq *recv_cq;
	struct check_qp *srq;
};

struct check_qp *check_qp_new(const struct check_qp_attr *attr);
/* Once the driver has accepted it. */
void check_qp_modified(struct check_qp *qp, const struct ib_uverbs_modify_qp *attr);
/* Once the device has let go of it. */
void check_qp_free(struct check_qp *qp);
