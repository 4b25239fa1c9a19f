/* The checker's records of CQs, SRQs and QPs. Each constructor returns NULL without memory. */
#pragma once

#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>

#include "check/mrs.h"
#include "check/settings.h"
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

	/* What the program does with it: see waits.h. */
	uint64_t unpolled; /* completions since it was last found empty, less those polled */
	uint64_t polled;
	uint64_t armed_at_ns; /* 0 unless it is armed and has raised no event since */
	bool has_missed; /* it had completions when it was armed, and has not been polled since */
	bool has_reported_miss; /* since it was last armed */
	bool wants_poller;      /* the next empty poll is to set `poller` and `wait_site` */
	pid_t poller;
	const struct stack *wait_site;
};

/* A send that the program has posted and the device has not yet fetched. */
struct check_posted_send {
	uint64_t wr_id;
	const struct stack *site;
	bool is_inline;
	uint32_t span; /* in the trace */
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
	struct fabric_address address; /* of its adapter */
	struct qp_settings settings;
	bool has_compared_ends;

	/* Its oldest unfinished request, for as long as that stays the same: see waits.h. */
	struct {
		uint64_t number;
		uint64_t since_ns;
		uint64_t rnr_naks_then;
		bool is_reported;
	} stall;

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
	struct fabric_address address;
	uint32_t number;
	uint8_t type; /* enum ibv_qp_type */
	struct ibv_qp_cap cap;
	bool is_cap_rounded;      /* `cap` may be up to twice what the program asked for */
	struct check_cq *send_cq; /* NULL for an SRQ */
	struct check_cq *recv_cq;
	struct check_qp *srq;
};

struct check_qp *check_qp_new(const struct check_qp_attr *attr);
/* Call once the driver has accepted the change. */
void check_qp_modified(struct check_qp *qp, const struct qp_settings *settings, bool sets_state);
/* Call if the device itself has changed the state. */
void check_qp_entered(struct check_qp *qp, enum ibv_qp_state state);
/* Call once the device no longer uses the queue. */
void check_qp_free(struct check_qp *qp);
