/* Queues that are too small or misused, refused verbs, and objects that are left at exit. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "rig.h"

enum {
	SMALL_CQ = 128, /* no adapter rounds this up */
	LARGE_CQ = 1024,
	MESSAGES = 400,
	MANY_WRITES = 30000,
};

static void small_cq(struct rig *rig)
{
	rig->target.depth = 2 * SMALL_CQ;
	rig_replace_cq(&rig->target, rig->is_buggy ? SMALL_CQ : 2 * LARGE_CQ, NULL);
}

static void overrun_cq(struct rig *rig)
{
	rig->target.depth = MESSAGES;
	rig_replace_cq(&rig->target, rig->is_buggy ? SMALL_CQ : 4 * LARGE_CQ, NULL);
	rig_connect(rig);
	for (size_t i = 0; i < MESSAGES; i++)
		rig_post_receive(rig, sge_in(rig->target.mr, i, 1));
	for (int i = 0; i < MESSAGES; i++) {
		rig_send(rig, sge_in(rig->sender.mr, 0, 1));
		if (rig_await(&rig->sender) != IBV_WC_SUCCESS)
			break;
	}
}

static void never_signaled(struct rig *rig)
{
	struct ibv_sge sge = sge_in(rig->sender.mr, 0, LENGTH);
	struct ibv_send_wr wr = rig_request(rig, IBV_WR_RDMA_WRITE, &sge);

	rig_connect(rig);
	for (int i = 1; i <= 3 * DEPTH; i++) {
		wr.send_flags = !rig->is_buggy && i % DEPTH == 0 ? IBV_SEND_SIGNALED : 0;
		if (rig_post(rig, wr))
			break;
		if (wr.send_flags)
			rig_expect(rig, &rig->sender);
	}
}

static void flushed_send(struct rig *rig)
{
	rig_connect(rig);
	rig_send(rig, sge_in(rig->sender.mr, 0, LENGTH));
	if (rig->is_buggy)
		endpoint_enter(&rig->sender, IBV_QPS_ERR, &(struct ibv_qp_attr){ 0 }, 0);
	else
		rig_post_receive(rig, sge_in(rig->target.mr, 0, LENGTH));
	rig_expect(rig, &rig->sender);
}

/* The program is correct. It counts as buggy because it expects an injected fault to fail it. */
static void lone_send(struct rig *rig)
{
	struct ibv_sge sge = sge_in(rig->sender.mr, 0, LENGTH);

	rig_connect(rig);
	rig_post_receive(rig, sge_in(rig->target.mr, 0, LENGTH));
	rig_attempt(rig, rig_request(rig, IBV_WR_SEND, &sge));
}

/* The second send finds no receive, and so is still outstanding. */
static void killed_while_sending(struct rig *rig)
{
	rig_connect(rig);
	rig_post_receive(rig, sge_in(rig->target.mr, 0, LENGTH));
	rig_send(rig, sge_in(rig->sender.mr, 0, LENGTH));
	rig_expect(rig, &rig->sender);
	rig_send(rig, sge_in(rig->sender.mr, 0, LENGTH));
	(void)raise(SIGKILL);
}

/* More than a trace holds. A QP that shares their CQ has first had a request that is never polled.
 */
static void many_writes(struct rig *rig)
{
	struct ibv_sge sge = sge_in(rig->sender.mr, 0, 1);
	struct ibv_send_wr wr = rig_request(rig, IBV_WR_RDMA_WRITE, &sge);
	struct endpoint other = rig->sender;

	other.kind->create(&other);
	endpoint_connect(&other, NULL);
	must_succeed(other.kind->post(&other, &(struct ibv_send_wr){ .opcode = IBV_WR_RDMA_WRITE }),
		     "posting a write");
	rig_connect(rig);
	for (int i = 0; i < MANY_WRITES; i++)
		rig_attempt(rig, wr);
	must_succeed(ibv_destroy_qp(other.qp), "ibv_destroy_qp");
}

static void early_send(struct rig *rig)
{
	struct ibv_sge sge = sge_in(rig->sender.mr, 0, LENGTH);

	rig_connect(rig);
	if (rig->is_buggy)
		endpoint_enter(&rig->sender, IBV_QPS_RESET, &(struct ibv_qp_attr){ 0 }, 0);
	rig_attempt(rig, rig_request(rig, IBV_WR_RDMA_READ, &sge));
}

static void missing_attribute(struct rig *rig)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = ENDPOINT_PORT };
	int mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | (rig->is_buggy ? 0 : IBV_QP_PORT) |
		   (rig->sender.qp->qp_type == IBV_QPT_RC ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY);

	if ((ibv_modify_qp(rig->sender.qp, &attr, mask) != 0) != rig->is_buggy)
		errx(EXIT_FAILURE, "ibv_modify_qp gave the wrong answer");
}

static void busy_objects(struct rig *rig)
{
	if (rig->is_buggy &&
	    (ibv_destroy_cq(rig->sender.cq) != EBUSY || ibv_dealloc_pd(rig->sender.pd) != EBUSY))
		errx(EXIT_FAILURE, "an object in use did not give EBUSY");
}

static void leak_at_exit(struct rig *rig)
{
	if (rig->is_buggy)
		exit(EXIT_SUCCESS);
}

static void leak_at_close(struct rig *rig)
{
	struct ibv_context *context =
		must_exist(ibv_open_device(rig->sender.context->device), "ibv_open_device");
	struct ibv_pd *pd = must_exist(ibv_alloc_pd(context), "ibv_alloc_pd");

	if (!rig->is_buggy)
		must_succeed(ibv_dealloc_pd(pd), "ibv_dealloc_pd");
	must_succeed(ibv_close_device(context), "ibv_close_device");
}

static void take_event(struct rig *rig)
{
	struct endpoint *target = &rig->target;
	struct ibv_comp_channel *channel =
		must_exist(ibv_create_comp_channel(target->context), "ibv_create_comp_channel");
	struct ibv_cq *cq;
	void *cq_context;

	rig_replace_cq(target, LARGE_CQ, channel);
	rig_connect(rig);
	must_succeed(ibv_req_notify_cq(target->cq, 0), "ibv_req_notify_cq");
	rig_post_receive(rig, sge_in(target->mr, 0, LENGTH));
	rig_send(rig, sge_in(rig->sender.mr, 0, LENGTH));
	if (ibv_get_cq_event(channel, &cq, &cq_context))
		err(EXIT_FAILURE, "ibv_get_cq_event");
	if (!rig->is_buggy)
		ibv_ack_cq_events(cq, 1);
	rig_expect(rig, &rig->sender);
}

static void event_at_exit(struct rig *rig)
{
	take_event(rig);
	leak_at_exit(rig);
}

static void give_up(int signal_number)
{
	(void)signal_number;
	_exit(EXIT_SUCCESS);
}

/* Destroying the CQ blocks for ever. */
static void event_at_destroy(struct rig *rig)
{
	take_event(rig);
	if (!rig->is_buggy)
		return;
	must_succeed(ibv_destroy_qp(rig->target.qp), "ibv_destroy_qp");
	(void)signal(SIGALRM, give_up);
	alarm(1);
	ibv_destroy_cq(rig->target.cq);
	errx(EXIT_FAILURE, "ibv_destroy_cq did not wait");
}

const struct scenario queue_scenarios[] = {
	{ "small-cq", small_cq },
	{ "overrun-cq", overrun_cq },
	{ "never-signalled", never_signaled },
	{ "flushed-send", flushed_send },
	{ "lone-send", lone_send },
	{ "killed-while-sending", killed_while_sending },
	{ "many-writes", many_writes },
	{ "early-send", early_send },
	{ "missing-attribute", missing_attribute },
	{ "busy-objects", busy_objects },
	{ "leak-at-exit", leak_at_exit },
	{ "leak-at-close", leak_at_close },
	{ "event-at-exit", event_at_exit },
	{ "event-at-destroy", event_at_destroy },
	{ 0 },
};
