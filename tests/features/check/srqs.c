/* Shared receive queues. In each scenario the target's QP takes its receives from one. */
#include "rig.h"

static void replace_qp(struct endpoint *end, struct ibv_srq *srq)
{
	struct ibv_qp_init_attr attr = { .qp_type = IBV_QPT_RC,
					 .send_cq = end->cq,
					 .recv_cq = end->cq,
					 .srq = srq,
					 .cap = { .max_send_wr = 1, .max_send_sge = 1 } };

	must_succeed(ibv_destroy_qp(end->qp), "ibv_destroy_qp");
	end->qp = must_exist(ibv_create_qp(end->pd, &attr), "ibv_create_qp");
}

static void share(struct rig *rig, struct ibv_pd *pd, uint32_t depth)
{
	struct ibv_srq_init_attr attr = { .attr = { .max_wr = depth, .max_sge = 1 } };

	rig->srq = must_exist(ibv_create_srq(pd, &attr), "ibv_create_srq");
	replace_qp(&rig->target, rig->srq);
	rig_connect(rig);
}

static void stop_sharing(struct rig *rig)
{
	must_succeed(ibv_destroy_qp(rig->target.qp), "ibv_destroy_qp");
	must_succeed(ibv_destroy_srq(rig->srq), "ibv_destroy_srq");
	rig->kind->create(&rig->target);
}

/* Returns 0 or an errno. */
static int post(const struct rig *rig, struct ibv_sge sge)
{
	struct ibv_recv_wr wr = { .wr_id = RECEIVE_ID, .sg_list = &sge, .num_sge = 1 };
	struct ibv_recv_wr *refused;

	return ibv_post_srq_recv(rig->srq, &wr, &refused);
}

static void must_post(const struct rig *rig, struct ibv_sge sge)
{
	must_succeed(post(rig, sge), "ibv_post_srq_recv");
}

static void send_into(struct rig *rig, struct ibv_sge receive)
{
	struct ibv_sge sge = sge_in(rig->sender.mr, 0, LENGTH);

	must_post(rig, receive);
	rig_attempt(rig, rig_request(rig, IBV_WR_SEND, &sge));
}

static void srq_short_receive(struct rig *rig)
{
	share(rig, rig->target.pd, DEPTH);
	send_into(rig, sge_in(rig->target.mr, 0, LENGTH - rig->is_buggy));
	stop_sharing(rig);
}

/* A receive's keys must be of the SRQ's PD, whatever the QP's is. */
static void srq_foreign_lkey(struct rig *rig)
{
	struct endpoint other = rig->target;
	struct ibv_mr *mr;

	other.pd = must_exist(ibv_alloc_pd(other.context), "ibv_alloc_pd");
	mr = rig_register(&other, IBV_ACCESS_LOCAL_WRITE);
	share(rig, other.pd, DEPTH);
	send_into(rig, sge_in(rig->is_buggy ? rig->target.mr : mr, 0, LENGTH));
	stop_sharing(rig);
	deregister(mr);
	must_succeed(ibv_dealloc_pd(other.pd), "ibv_dealloc_pd");
}

static void deliver_one(struct rig *rig)
{
	rig_send(rig, sge_in(rig->sender.mr, 0, LENGTH));
	rig_expect(rig, &rig->target);
	rig_expect(rig, &rig->sender);
}

/* A receive stays posted when a QP goes, and gives its buffer up when a message takes it. */
static void srq_overlap(struct rig *rig)
{
	share(rig, rig->target.pd, DEPTH);
	must_post(rig, sge_in(rig->target.mr, 0, LENGTH));
	if (rig->is_buggy)
		replace_qp(&rig->target, rig->srq);
	else
		deliver_one(rig);
	must_post(rig, sge_in(rig->target.mr, 0, LENGTH));
	stop_sharing(rig);
	/* So does one whose SRQ has gone. */
	endpoint_enter(&rig->target, IBV_QPS_INIT,
		       &(struct ibv_qp_attr){ .port_num = ENDPOINT_PORT },
		       IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
	rig_post_receive(rig, sge_in(rig->target.mr, 0, LENGTH));
}

static void srq_full(struct rig *rig)
{
	struct ibv_srq_attr granted;

	share(rig, rig->target.pd, DEPTH / 2);
	must_succeed(
		ibv_modify_srq(rig->srq, &(struct ibv_srq_attr){ .max_wr = DEPTH }, IBV_SRQ_MAX_WR),
		"ibv_modify_srq");
	must_succeed(ibv_query_srq(rig->srq, &granted), "ibv_query_srq");
	for (size_t i = 0; i < granted.max_wr; i++)
		must_post(rig, sge_in(rig->target.mr, i, 1));
	if (rig->is_buggy && post(rig, sge_in(rig->target.mr, granted.max_wr, 1)) != ENOMEM)
		errx(EXIT_FAILURE, "a full SRQ did not give ENOMEM");
	stop_sharing(rig);
}

/* The send queue needs one of the CQ's entries. */
static void srq_small_cq(struct rig *rig)
{
	share(rig, rig->target.pd, rig->is_buggy ? rig->target.cq->cqe : 2 * DEPTH - 1);
	stop_sharing(rig);
}

static void srq_event_at_exit(struct rig *rig)
{
	struct ibv_async_event event;

	share(rig, rig->target.pd, DEPTH);
	must_post(rig, sge_in(rig->target.mr, 0, LENGTH));
	must_succeed(
		ibv_modify_srq(rig->srq, &(struct ibv_srq_attr){ .srq_limit = 1 }, IBV_SRQ_LIMIT),
		"ibv_modify_srq");
	deliver_one(rig);
	if (ibv_get_async_event(rig->target.context, &event))
		err(EXIT_FAILURE, "ibv_get_async_event");
	if (rig->is_buggy)
		exit(EXIT_SUCCESS);
	ibv_ack_async_event(&event);
	stop_sharing(rig);
}

const struct scenario srq_scenarios[] = {
	{ "srq-short-receive", srq_short_receive },
	{ "srq-foreign-lkey", srq_foreign_lkey },
	{ "srq-overlap", srq_overlap },
	{ "srq-full", srq_full },
	{ "srq-small-cq", srq_small_cq },
	{ "srq-event-at-exit", srq_event_at_exit },
	{ 0 },
};
