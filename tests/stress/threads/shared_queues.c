/*
 * Whichever thread polls a completion then owns its buffer, and posts it again. Our own counts are
 * relaxed, so ThreadSanitizer sees no order between the threads but what verbsim gives them.
 */
#include "stress/threads/shared_queues.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "pair/must.h"
#include "pair/pattern.h"
#include "util/bits.h"
#include "util/random.h"

enum {
	QP_COUNT = 2,
	SLOTS_PER_QP = 8,
	SLOT_COUNT = QP_COUNT * SLOTS_PER_QP,
	SLOT_BYTES = 600,
	SIDES = 2,
};

/* A buffer. Its address is the wr_id of the request that uses it. */
struct slot {
	struct endpoint *end;
	size_t offset;
	bool receives;
	atomic_uint *visit_completions; /* NULL for those that stay */
};

/* Of a set of message numbers. */
struct digest {
	_Atomic uint64_t count;
	_Atomic uint64_t sum;
};

struct shared_queues {
	const struct adapter_traits *traits;
	struct endpoint ends[QP_COUNT][SIDES]; /* side 0 sends; a side's QPs share all else */
	struct slot slots[SLOT_COUNT][SIDES];
	bool is_draining;
	_Atomic uint64_t next_number;
	_Atomic uint64_t completed;
	struct digest sent;
	struct digest received;
};

static uint64_t add(_Atomic uint64_t *count, uint64_t more)
{
	return atomic_fetch_add_explicit(count, more, memory_order_relaxed);
}

static void digest_add(struct digest *digest, uint32_t number)
{
	add(&digest->count, 1);
	add(&digest->sum, random_next(&(struct random){ number }));
}

static uint32_t length_of(uint32_t number)
{
	return 1 + number * 37 % SLOT_BYTES;
}

static void post(struct shared_queues *queues, struct slot *slot)
{
	struct ibv_send_wr wr = { .wr_id = (uintptr_t)slot, .opcode = IBV_WR_SEND_WITH_IMM };

	if (slot->receives) {
		end_post_receive(slot->end, wr.wr_id, slot->offset, SLOT_BYTES);
		return;
	}
	wr.imm_data = (uint32_t)add(&queues->next_number, 1);
	digest_add(&queues->sent, wr.imm_data);
	pattern_fill(slot->end->memory + slot->offset, length_of(wr.imm_data), wr.imm_data);
	end_post(slot->end, wr, slot->offset, length_of(wr.imm_data));
}

static void complete(struct shared_queues *queues, const struct ibv_wc *wc)
{
	struct slot *slot = pointer_from(wc->wr_id);

	if (slot->receives) {
		if (wc->byte_len != length_of(wc->imm_data))
			errx(EXIT_FAILURE, "message %u has %u bytes", wc->imm_data, wc->byte_len);
		expect_pattern(slot->end->memory + slot->offset, wc->byte_len, wc->imm_data);
		digest_add(&queues->received, wc->imm_data);
	} else {
		add(&queues->completed, 1);
	}
	if (slot->visit_completions)
		++*slot->visit_completions;
	else if (slot->receives || !queues->is_draining)
		post(queues, slot);
}

void shared_queues_poll(struct shared_queues *queues)
{
	for (int side = 0; side < SIDES; side++) {
		struct ibv_wc wcs[3];
		int count = endpoint_poll(&queues->ends[0][side], wcs, ARRAY_SIZE(wcs));

		for (int i = 0; i < count; i++)
			complete(queues, &wcs[i]);
	}
}

void shared_queues_poll_after_event(struct shared_queues *queues)
{
	DO(ibv_req_notify_cq(queues->ends[0][1].cq, 0));
	cq_await_event(queues->ends[0][1].cq, 1);
	shared_queues_poll(queues);
}

static void connect_ends(const struct shared_queues *queues, struct endpoint ends[SIDES],
			 struct ibv_srq *srq)
{
	end_create_qp(&ends[0], reliable_qp_type(queues->traits), NULL);
	end_create_qp(&ends[1], reliable_qp_type(queues->traits), srq);
	end_aim(&ends[0], &ends[1]);
	end_aim(&ends[1], &ends[0]);
}

struct shared_queues *shared_queues_open(const struct scenario *scenario)
{
	struct shared_queues *queues = scope_alloc(sizeof(*queues));
	struct endpoint *first = queues->ends[0];
	struct ibv_srq *srq;

	queues->traits = scenario->traits;
	for (int side = 0; side < SIDES; side++)
		end_open(&first[side], scenario->contexts[side], scenario->traits->model,
			 SLOT_COUNT, (size_t)SLOT_COUNT * SLOT_BYTES);
	srq = scenario->traits->features & HAS_SRQ ? end_create_srq(&first[1]) : NULL;
	for (int qp = QP_COUNT - 1; qp >= 0; qp--) {
		memmove(queues->ends[qp], first, sizeof(queues->ends[qp]));
		connect_ends(queues, queues->ends[qp], srq);
	}
	for (size_t i = 0; i < SLOT_COUNT; i++) {
		for (int side = SIDES - 1; side >= 0; side--) {
			queues->slots[i][side] = (struct slot){ &queues->ends[i % QP_COUNT][side],
								i * SLOT_BYTES, side, NULL };
			post(queues, &queues->slots[i][side]);
		}
	}
	return queues;
}

/*
 * Resizing replaces rings while other threads poll them, and a QP on an SRQ raises an asynchronous
 * event when it fails.
 */
static void resize_and_fail_a_qp(const struct endpoint *shared)
{
	struct ibv_srq_attr size = { .max_wr = 2 * SLOT_COUNT };
	struct ibv_qp_attr failed = { .qp_state = IBV_QPS_ERR };
	struct endpoint idle = *shared;

	DO(ibv_resize_cq(shared->cq, 16 * SLOT_COUNT));
	DO(ibv_modify_srq(shared->qp->srq, &size, IBV_SRQ_MAX_WR));
	end_create_qp(&idle, IBV_QPT_RC, shared->qp->srq);
	end_aim(&idle, &idle);
	DO(ibv_modify_qp(idle.qp, &failed, IBV_QP_STATE));
}

void shared_queues_add_qps(void *argument)
{
	struct shared_queues *queues = argument;
	struct endpoint ends[SIDES] = { queues->ends[0][0], queues->ends[0][1] };
	uint64_t deadline_ns = scope_deadline_ns();
	atomic_uint completions = 0;
	struct slot slots[SIDES];

	for (int side = 0; side < SIDES; side++)
		end_register(&ends[side], SLOT_BYTES);
	connect_ends(queues, ends, NULL);
	for (int side = SIDES - 1; side >= 0; side--) {
		slots[side] = (struct slot){ &ends[side], 0, side, &completions };
		post(queues, &slots[side]);
	}
	if ((queues->traits->features & HAS_CQ_RESIZE) &&
	    (queues->traits->features & HAS_SRQ_RESIZE))
		resize_and_fail_a_qp(&queues->ends[0][1]);
	while (completions < SIDES) {
		shared_queues_poll(queues);
		scope_check_deadline(deadline_ns, "a message on the added QPs");
	}
}

uint64_t shared_queues_drain(struct shared_queues *queues)
{
	uint64_t deadline_ns = scope_deadline_ns();
	uint64_t sent = queues->sent.count;

	queues->is_draining = true;
	while (queues->completed < sent || queues->received.count < sent) {
		shared_queues_poll(queues);
		scope_check_deadline(deadline_ns, "the last messages");
	}
	if (queues->completed != sent || queues->received.count != sent ||
	    queues->received.sum != queues->sent.sum)
		errx(EXIT_FAILURE, "the %" PRIu64 " messages did not each arrive once", sent);
	return sent;
}
