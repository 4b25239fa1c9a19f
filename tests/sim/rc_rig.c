#include "sim/rc_rig.h"

#include <limits.h>
#include <stdio.h>

#include "support/suite.h"
#include "transport/ib/psn.h"
#include "transport/tid/wire.h"

enum {
	FIRST_QPN = 0x100
};

static struct rc_node *node_of(struct rc_qp *qp)
{
	return container_of(qp, struct rc_node, qp);
}

static struct rc_rig *rig_of(const struct sim_end *end)
{
	return container_of(end->network, struct rc_rig, network);
}

static uint32_t immediate_of(uint64_t job_number)
{
	return ~(uint32_t)job_number;
}

/* The receives are those of the peer's jobs, in order. */
static enum ib_status take_receive(struct rc_qp *qp, struct ib_receive *receive)
{
	struct rc_node *node = node_of(qp);
	const struct rc_node *peer = node->peer;
	const struct job *job;

	while (node->next_to_receive < peer->posted &&
	       !job_needs_receive(peer->jobs[node->next_to_receive]))
		node->next_to_receive++;
	if (node->next_to_receive == peer->posted) {
		assert_true(node->rig->is_under_garbage);
		return IB_NO_RECEIVE;
	}
	if (!node->receives)
		return IB_NO_RECEIVE;
	node->receives--;
	job = peer->jobs[node->next_to_receive];
	*receive = (struct ib_receive){ .cookie = node->next_to_receive++,
					.buffers = { job->target.sges, job->target.count } };
	return IB_OK;
}

static void check_recv_completion(const struct rc_node *sender,
				  const struct ib_recv_completion *recv_completion)
{
	const struct job *job = sender->jobs[recv_completion->cookie];

	assert_int_equal(recv_completion->operation, job->plan.operation);
	assert_int_equal(recv_completion->length, job->plan.length);
	assert_int_equal(recv_completion->is_solicited, job->plan.is_solicited);
	if (job->plan.operation != IB_SEND)
		assert_int_equal(recv_completion->immediate, immediate_of(recv_completion->cookie));
	assert_true(job_has_arrived(job));
	/* A receive announces the writes before it too. */
	for (uint64_t i = recv_completion->cookie; i-- && !job_needs_receive(sender->jobs[i]);)
		assert_true(sender->jobs[i]->plan.operation != IB_WRITE ||
			    job_has_arrived(sender->jobs[i]));
}

static void received(struct rc_qp *qp, const struct ib_recv_completion *recv_completion)
{
	const struct rc_node *sender = node_of(qp)->peer;
	struct job *job = sender->jobs[recv_completion->cookie];

	for (uint64_t i = 0; i < recv_completion->cookie; i++)
		assert_true(sender->jobs[i]->is_received || !job_needs_receive(sender->jobs[i]));
	assert_false(job->is_received);
	job->is_received = true;
	job->receive_error = recv_completion->status;
	if (recv_completion->status == IB_OK && !sender->rig->is_under_garbage)
		check_recv_completion(sender, recv_completion);
}

static void check_outcome(const struct rc_node *node, const struct job *job)
{
	if (job->fault == IB_OK) {
		assert_int_equal(job->plan.flaw, FLAW_NONE);
		assert_true(job_has_arrived(job));
	} else if (job->fault != job_planned_error(job) && node->rig->check_fault) {
		node->rig->check_fault(node, job->fault);
	}
}

static void sent(struct rc_qp *qp, const struct ib_request *request, enum ib_status fault)
{
	struct rc_node *node = node_of(qp);
	struct job *job;

	assert_int_equal(request->cookie, node->completed);
	job = node->jobs[node->completed++];
	job->is_complete = true;
	job->fault = fault;
	if (node->has_reported_error)
		assert_int_equal(fault, IB_FLUSHED);
	else if (!node->rig->is_under_garbage)
		check_outcome(node, job);
	node->has_reported_error |= fault != IB_OK;
	job_poison_source(job);
}

static void failed(struct rc_qp *qp, enum rc_side side, enum ib_status fault, bool is_reported)
{
	struct rc_node *node = node_of(qp);

	assert_int_equal(node->failure, IB_OK);
	assert_int_not_equal(fault, IB_OK);
	assert_int_equal(node->completed, node->posted);
	node->failure = fault;
	node->failure_side = side;
	node->was_failure_reported = is_reported;
}

static bool invalidate(struct rc_qp *qp, uint32_t rkey)
{
	return rkey == immediate_of(node_of(qp)->next_to_receive - 1);
}

static struct rc_node *addressee(struct rc_rig *rig, unsigned side, const struct ib_packet *packet)
{
	uint32_t pair = packet->headers.dest_qpn - FIRST_QPN;

	return pair < rig->pair_count ? &rig->pairs[pair][side] : NULL;
}

static void receive(struct sim_end *end, const struct rx_packet *rx_packet)
{
	struct rc_rig *rig = rig_of(end);
	struct ib_packet packet;
	struct rc_node *node = tid_parse(&end->path, rx_packet, &packet)
				       ? addressee(rig, end->side, &packet)
				       : NULL;

	if (node)
		rc_receive(&rig->batches[end->side], &node->qp, &packet);
	else
		assert_true(rig->is_under_garbage);
}

static void resume(struct sim_end *end)
{
	rc_batch_finish(&rig_of(end)->batches[end->side]);
}

static const char *name_of(const struct ib_packet *packet)
{
	static const char *const naks[] = { "NAK_SEQUENCE", "NAK_INVALID", "NAK_ACCESS",
					    "NAK_OPERATION" };
	uint8_t syndrome = packet->row->kind == IB_KIND_ACK ? packet->headers.syndrome : 0;

	if (packet->row->kind == IB_KIND_READ_RESPONSE)
		return packet->row->name + strlen("READ_");
	if (syndrome >= IB_SYNDROME_NAK)
		return naks[syndrome - IB_SYNDROME_NAK];
	return syndrome >= IB_SYNDROME_RNR ? "RNR" : packet->row->name;
}

/* PSNs count from the connection's first. */
static void describe(struct sim_end *sender, const struct sim_record *record, char *text,
		     size_t size)
{
	const struct rx_packet rx_packet = { .header = record->header,
					     .header_length = record->header_length };
	struct ib_packet packet;
	const struct rc_node *node;

	assert_true(tid_parse(&sender->path, &rx_packet, &packet));
	node = &rig_of(sender)->pairs[packet.headers.dest_qpn - FIRST_QPN][sender->side];
	snprintf(text, size, "%s %u", name_of(&packet),
		 psn_distance(node->qp.attr.psn_mask, node->first_psn, packet.headers.psn));
}

void rc_rig_init(struct rc_rig *rig)
{
	static const struct sim_ops ops = { receive, resume, describe };

	sim_init(&rig->network, &ops);
	job_memory_init(&rig->memory);
	for (unsigned side = 0; side < ARRAY_SIZE(rig->batches); side++)
		rc_batch_init(&rig->batches[side]);
}

struct rc_rig *rc_rig_create(void)
{
	struct rc_rig *rig = suite_alloc(sizeof(*rig));

	rc_rig_init(rig);
	return rig;
}

struct rc_attr rc_rig_attr(void)
{
	return (struct rc_attr){
		.psn_mask = PSN_MASK_24,
		.pkey = IB_DEFAULT_PKEY,
		.mtu = 1,
		.remote_access = IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_READ |
				 IB_ACCESS_REMOTE_ATOMIC | IB_ACCESS_FLUSH,
		.takes_atomic_writes = true,
		.min_rnr_timer = 12,
		.retry_count = 7,
		.rnr_retry = RC_RNR_FOREVER,
		.max_rd_atomic = RC_READ_DEPTH_LIMIT,
		.max_dest_rd_atomic = RC_READ_DEPTH_LIMIT,
		.timeout_ns = RC_RIG_TIMEOUT_NS,
	};
}

/* Not rc_free(): after a failed test, the buffers that it would revoke are already gone. */
static void free_queue(void *queue)
{
	request_queue_free(queue);
}

struct rc_node *rc_rig_connect(struct rc_rig *rig, struct rc_attr attr, uint32_t first_psn,
			       uint32_t depth)
{
	static const struct rc_ops ops = {
		.take_receive = take_receive,
		.received = received,
		.sent = sent,
		.failed = failed,
		.invalidate = invalidate,
	};
	struct rc_node *pair = rig->pairs[rig->pair_count];

	attr.dest_qpn = FIRST_QPN + rig->pair_count++;
	for (unsigned side = 0; side < 2; side++) {
		struct rc_node *node = &pair[side];

		node->rig = rig;
		node->peer = &pair[!side];
		node->first_psn = first_psn;
		node->receives = UINT_MAX;
		job_counter_init(&node->counter, &rig->memory);
		assert_int_equal(rc_init(&node->qp, &ops, &rig->memory.base, depth, JOB_SGE_LIMIT),
				 0);
		suite_defer(free_queue, &node->qp.requester.queue);
		node->qp.attr = attr;
		rc_start_responder(&node->qp, &rig->network.ends[side].path, first_psn);
		rc_start_requester(&node->qp, first_psn);
	}
	return pair;
}

struct job *rc_node_post(struct rc_node *node, struct job_plan plan)
{
	struct ib_request *request = rc_reserve(&node->qp, 1 + plan.extra_sges);
	struct job *job;

	if (!request)
		return NULL;
	assert_true(node->posted < RC_RIG_JOBS);
	job = job_create(&node->rig->memory, &node->counter, plan, request);
	request->cookie = node->posted;
	if (plan.operation != IB_FLUSH)
		request->immediate = immediate_of(node->posted);
	node->jobs[node->posted++] = job;
	rc_post(&node->qp, request);
	rc_doorbell(&node->qp);
	return job;
}

static void check_end_state(const struct rc_node *node)
{
	uint64_t counted;

	assert_int_equal(node->completed, node->posted);
	if (node->rig->is_under_garbage)
		return;
	for (unsigned i = 0; i < node->posted; i++) {
		const struct job *job = node->jobs[i];

		assert_true(job->fault == IB_OK ? job_has_arrived(job)
						: job_has_no_wrong_byte(job));
		if (job->fault == IB_OK && job_needs_receive(job))
			assert_true(job->is_received && job->receive_error == IB_OK);
	}
	memcpy(&counted, node->counter.word.bytes[0], sizeof(counted));
	assert_in_range(counted, node->has_reported_error ? 0 : node->counter.atomics,
			node->counter.atomics);
}

void rc_rig_finish(struct rc_rig *rig)
{
	sim_run_until_idle(&rig->network);
	for (unsigned pair = 0; pair < rig->pair_count; pair++) {
		check_end_state(&rig->pairs[pair][0]);
		check_end_state(&rig->pairs[pair][1]);
	}
}
