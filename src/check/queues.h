/* The checker's records of CQs, SRQs and QPs. Each constructor returns NULL without memory. */
#pragma once

#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>

#include "check/mrs.h"
#include "util/list.h"

struct check_cq {
	const char *adapter_name;
	uint32_t handle;
	uint32_t depth;
	uint64_t demand; /* the summed depths of its QPs' queues, not counting SRQs */
	const struct stack *site;
	bool is_wrapped; /* the wrappers report each poll (posts.h) */
	uint64_t receives_in;
	uint64_t receives_out;
	uint64_t sends_in; /* only those that have a CQE of their own */
	uint64_t sends_out;
};

/* A send that the program has posted and the device has not yet fetched. */
struct check_posted_send {
	uint64_t wr_id;
	const struct stack *site;
	bool is_inline;
};

/* A QP or an SRQ. An SRQ uses only the fields that concern receives. */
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
	uint8_t max_dest_rd_atomic;

	struct receive *receive; /* the one that the device took last, or NULL */
	struct list requests;    /* fetched by the device and unfinished, oldest first */
	uint64_t requests_begun;
	uint64_t begun_before_receive; /* requests_begun, when the device took `receive` */
	uint32_t unsignaled_run;
	uint32_t posted_send_count;
	uint32_t oldest_posted_send;
	uint32_t posted_send_capacity; /* a power of two */
	struct check_posted_send posted_sends[];
};

struct check_cq *check_cq_new(const char *adapter_name, uint32_t handle, uint32_t depth);
void check_cq_free(struct check_cq *cq);

struct check_qp_attr {
	const char *adapter_name;
	struct check_domain domain;
	uint32_t number;
	struct ibv_qp_cap cap;
	bool is_cap_rounded;      /* `cap` may be up to twice what the program asked for */
	struct check_cq *send_cq; /* NULL for an SRQ */
	struct check_cq *recv_cq;
	struct check_qp *srq;
};

struct check_qp *check_qp_new(const struct check_qp_attr *attr);
/* Call once the driver has accepted the change. */
void check_qp_modified(struct check_qp *qp, const struct ib_uverbs_modify_qp *attr);
/* Call once the device no longer uses the queue. */
void check_qp_free(struct check_qp *qp);
