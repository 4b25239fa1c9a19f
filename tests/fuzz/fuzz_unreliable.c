/* InfiniBand's headers and a datagram's endpoints, with a UC QP and a UD QP behind them. */
#include <stdio.h>

#include "fuzz/jobs.h"
#include "fuzz/packet_damage.h"
#include "support/suite.h"
#include "transport/ib/psn.h"
#include "transport/uc/uc.h"
#include "transport/ud/ud.h"

enum {
	DEPTH = 64,
	QPN = 0x100,
	QKEY = 0x1234,
};

struct host {
	struct uc_qp uc;
	struct ud_qp ud;
};

/* Any receive, at either side, is the target of the latest job. */
static struct rig {
	struct sim_network network;
	struct job_memory memory;
	struct host hosts[2];
	unsigned job_count;
	unsigned reported;
	struct job *jobs[DEPTH];
} * rig;

static enum ib_status take_receive(struct unreliable_qp *qp, struct ib_receive *receive)
{
	const struct job_buffer *buffer;

	(void)qp;
	if (!rig->job_count || fuzz_one_in(16))
		return IB_NO_RECEIVE;
	buffer = &rig->jobs[rig->job_count - 1]->target;
	*receive = (struct ib_receive){ .cookie = rig->job_count - 1,
					.buffers = { buffer->sges, buffer->count } };
	return IB_OK;
}

static void sent(struct unreliable_qp *qp, const struct ib_request *request, enum ib_status fault)
{
	(void)qp;
	(void)request;
	(void)fault;
	rig->reported++;
}

static void progressed(struct unreliable_qp *qp)
{
	(void)qp;
}

static struct path *find_path(struct ud_qp *qp, const struct ib_request *request, uint64_t *next)
{
	(void)request;
	return *next ? NULL : container_of(qp, struct host, ud)->uc.path;
}

static bool ends_receive(struct host *host, const struct ib_packet *packet,
			 struct ib_recv_completion *recv_completion)
{
	struct ud_av av;

	if (packet->row->headers & IB_DETH)
		return ud_av_take(packet, &av) &&
		       ud_receive(&host->ud, packet, &av, recv_completion);
	return (packet->headers.opcode & IB_SERVICE_MASK) == IB_SERVICE_UC &&
	       uc_receive(&host->uc, packet, recv_completion);
}

static void receive(struct sim_end *end, const struct rx_packet *rx_packet)
{
	struct ib_packet packet;
	struct ib_recv_completion recv_completion;

	if (ib_parse(&end->path, rx_packet, &packet) &&
	    ends_receive(&rig->hosts[end->side], &packet, &recv_completion) &&
	    recv_completion.status == IB_OK && recv_completion.operation != IB_WRITE_WITH_IMM)
		assert_in_range(recv_completion.length, 0,
				rig->jobs[recv_completion.cookie]->plan.length);
}

static void resume(struct sim_end *end)
{
	(void)end;
}

static void describe(struct sim_end *sender, const struct sim_record *record, char *text,
		     size_t size)
{
	(void)sender;
	snprintf(text, size, "opcode %#x", record->header[0]);
}

static struct ib_request *queue_job(struct unreliable_qp *qp, struct job_plan plan)
{
	struct ib_request *request = request_queue_reserve(&qp->queue, 1 + plan.extra_sges);

	assert_non_null(request);
	plan.flaw = plan.flaw == FLAW_MALFORMED ? FLAW_NONE : plan.flaw;
	rig->jobs[rig->job_count++] = job_create(&rig->memory, NULL, plan, request);
	request_queue_push(&qp->queue, request);
	return request;
}

static void post_message(struct uc_qp *qp)
{
	struct job_plan plan = fuzz_job_plan(IB_READ, RC_RIG_MTU, 6);

	if (plan.operation == IB_SEND_WITH_INV)
		plan.operation = IB_SEND;
	queue_job(&qp->base, plan);
	unreliable_doorbell(&qp->base);
}

static void post_datagram(struct ud_qp *qp)
{
	const struct ib_uverbs_qp_dest dest = { .hop_limit = 1, .is_global = fuzz_one_in(2) };
	struct ib_request *request =
		queue_job(&qp->base, fuzz_job_plan(IB_SEND_WITH_INV, RC_RIG_MTU, 1));
	struct ud_av *av = suite_alloc(sizeof(*av));
	/* In its receive, which is as long as the job: enough for the GRH, or nearly. */
	uint32_t spare = UD_GRH_SIZE - fuzz_one_in(4);

	request->length -= MIN_OF(request->length, spare);
	*av = ud_av_for(&dest, &(union ibv_gid){ 0 });
	ud_address(request, av, QPN, QKEY);
	unreliable_doorbell(&qp->base);
}

static void act(unsigned side)
{
	if (rig->job_count == DEPTH || (rig->job_count && fuzz_one_in(8)))
		fuzz_deregister_target(&rig->network, &rig->memory,
				       rig->jobs[fuzz_below(rig->job_count)]);
	else if (fuzz_one_in(2))
		post_datagram(&rig->hosts[side].ud);
	else
		post_message(&rig->hosts[side].uc);
}

static void free_qp(void *qp)
{
	unreliable_free(qp);
}

static void ready(struct unreliable_qp *qp)
{
	qp->psn_mask = PSN_MASK_24;
	qp->mtu = rc_rig_attr().mtu;
	qp->fails_short_receives = fuzz_one_in(2);
	suite_defer(free_qp, qp);
}

static void set_up(struct host *host, struct path *path)
{
	static const struct unreliable_ops ops = { take_receive, sent, progressed, NULL };
	const struct ib_memory *memory = &rig->memory.base;

	assert_int_equal(uc_init(&host->uc, &ops, memory, DEPTH, JOB_SGE_LIMIT), 0);
	assert_int_equal(ud_init(&host->ud, &ops, find_path, memory, DEPTH, JOB_SGE_LIMIT), 0);
	ready(&host->uc.base);
	ready(&host->ud.base);
	host->uc.path = path;
	host->uc.remote_access = IB_ACCESS_REMOTE_WRITE;
	host->ud.qkey = QKEY;
}

void fuzz_target(void)
{
	static const struct sim_ops ops = { receive, resume, describe };

	rig = suite_alloc(sizeof(*rig));
	sim_init(&rig->network, &ops);
	job_memory_init(&rig->memory);
	for (unsigned side = 0; side < ARRAY_SIZE(rig->hosts); side++)
		set_up(&rig->hosts[side], &rig->network.ends[side].path);
	damage_packets(&rig->network, act);
	sim_run_until_idle(&rig->network);
	assert_int_equal(rig->reported, rig->job_count);
}
