/*
 * Gives a provider seeded requests and CQEs, and writes all that it does to the file that the
 * argument names. The CQEs keep clear of the two on which stock libmana hangs, and of the one that
 * makes it store past a UC QP's ring.
 */
#include <stdio.h>

#include "adapters/mana/provider/rig.h"
#include "support/bytes.h"
#include "transport/ib/psn.h"
#include "util/random.h"

enum {
	SEEDS = 130,
	FIRST_UC_SEED = 100,
	STEPS = 600,
	CHAIN = 6,
	SGES = 9,
	POLL_LIMIT = 8,
};

struct session {
	FILE *transcript;
	struct random random;
	struct rig *rig;
	uint8_t *recorded[MANA_RC_QUEUES]; /* each queue as it was after the last step */
	unsigned unread_cqes;              /* at most */

	/* What the device knows of the connection. */
	struct connection {
		enum ibv_mtu mtu;
		uint32_t acknowledged_psn;
		uint32_t unacknowledged_psns;
		uint32_t first_psn;
		uint32_t next_receive; /* an index */
		uint32_t receives;
		bool has_failed_sends;
		bool has_failed_receives;
	} connection;
};

#define RECORD(session, format, ...) fprintf((session)->transcript, format "\n", __VA_ARGS__)

static uint32_t below(struct session *session, uint64_t bound)
{
	return random_below(&session->random, bound);
}

static bool one_in(struct session *session, unsigned odds)
{
	return below(session, odds) == 0;
}

/* Recording */

static void record_changes(struct session *session, enum mana_queue queue)
{
	const uint8_t *now = ring_of(session->rig, queue);
	uint8_t *before = session->recorded[queue];
	uint32_t words[4];

	for (uint32_t at = 0; at < session->rig->queues.sizes[queue]; at += sizeof(words)) {
		if (memcmp(now + at, before + at, sizeof(words)) == 0)
			continue;
		memcpy(before + at, now + at, sizeof(words));
		memcpy(words, now + at, sizeof(words));
		RECORD(session, "queue %d @%u: %x %x %x %x", queue, at, words[0], words[1],
		       words[2], words[3]);
	}
}

static void record_step(struct session *session)
{
	static const enum mana_doorbell doorbells[] = { MANA_DOORBELL_SEND, MANA_DOORBELL_RECV,
							MANA_DOORBELL_PSN, MANA_DOORBELL_CQ };

	for (int queue = 0; queue < MANA_RC_QUEUES; queue++)
		record_changes(session, queue);
	for (size_t i = 0; i < ARRAY_SIZE(doorbells); i++) {
		uint64_t value = take_doorbell(session->rig, doorbells[i]);

		if (value)
			RECORD(session, "doorbell %#x %lx", doorbells[i], value);
	}
}

/* The fields that a provider should leave alone are recorded too. */
static int record_poll(struct session *session, struct ibv_cq *cq, int limit)
{
	struct ibv_wc wcs[POLL_LIMIT];
	int count;

	memset(wcs, 0x5a, sizeof(wcs));
	count = ibv_poll_cq(cq, limit, wcs);
	RECORD(session, "poll %d of %d, state %d, %u modifies", count, limit,
	       session->rig->qp->state, stand_in.modifies);
	for (const struct ibv_wc *wc = wcs; wc < wcs + count; wc++) {
		RECORD(session, "wc %d opcode %d id %lx error %x qp %x flags %x pkey %x source %x",
		       wc->status, wc->opcode, wc->wr_id, wc->vendor_err, wc->qp_num, wc->wc_flags,
		       wc->pkey_index, wc->src_qp);
		if (wc->status == IBV_WC_SUCCESS && !session->connection.has_failed_receives)
			RECORD(session, "length %u immediate %x", wc->byte_len, wc->imm_data);
	}
	return count;
}

/* The program's steps */

/* Often at or beside a multiple of the MTU. */
static uint32_t draw_length(struct session *session)
{
	uint32_t packets = below(session, 4) << (session->connection.mtu + 7);

	return one_in(session, 2) ? packets + below(session, 2) : below(session, 9000);
}

static int draw_sges(struct session *session, struct ibv_sge sges[SGES])
{
	int count = (int)below(session, one_in(session, 3) ? SGES + 1 : 3);

	for (int i = 0; i < count; i++) {
		sges[i].addr = random_next(&session->random);
		sges[i].length = draw_length(session);
		sges[i].lkey = random_next(&session->random);
	}
	return count;
}

static uint32_t psns_of(const struct session *session, const struct ibv_send_wr *wr)
{
	uint32_t length = 0;

	for (int i = 0; i < wr->num_sge; i++)
		length += wr->sg_list[i].length;
	return psn_span(length, session->connection.mtu + 7);
}

static void post_send_chain(struct session *session)
{
	struct ibv_send_wr chain[CHAIN], *end = chain + 1 + below(session, CHAIN), *bad = end;
	struct ibv_sge sges[CHAIN][SGES];
	int status;

	pattern_fill(chain, sizeof(chain), random_next(&session->random));
	for (struct ibv_send_wr *wr = chain; wr < end; wr++) {
		wr->next = wr + 1 < end ? wr + 1 : NULL;
		wr->sg_list = sges[wr - chain];
		wr->num_sge = draw_sges(session, wr->sg_list);
		wr->opcode = below(session, one_in(session, 20) ? 16 : IBV_WR_RDMA_READ + 1);
		wr->send_flags = below(session, 32);
	}
	status = ibv_post_send(session->rig->qp, chain, &bad);
	RECORD(session, "post_send %d after %td", status, bad - chain);
	for (const struct ibv_send_wr *wr = chain; wr < bad; wr++)
		session->connection.unacknowledged_psns += psns_of(session, wr);
}

static void post_recv_chain(struct session *session)
{
	struct ibv_recv_wr chain[CHAIN], *end = chain + 1 + below(session, CHAIN), *bad = end;
	struct ibv_sge sges[CHAIN][SGES];
	int status;

	for (struct ibv_recv_wr *wr = chain; wr < end; wr++) {
		wr->wr_id = random_next(&session->random);
		wr->next = wr + 1 < end ? wr + 1 : NULL;
		wr->sg_list = sges[wr - chain];
		wr->num_sge = draw_sges(session, wr->sg_list);
	}
	status = ibv_post_recv(session->rig->qp, chain, &bad);
	RECORD(session, "post_recv %d after %td", status, bad - chain);
	session->connection.receives += bad - chain;
}

static struct ibv_cq *draw_cq(struct session *session)
{
	return (one_in(session, 2) ? session->rig->send_cq : session->rig->recv_cq)->cq;
}

static void poll_once(struct session *session)
{
	struct ibv_cq *cq = draw_cq(session);

	record_poll(session, cq, (int)below(session, POLL_LIMIT + 1));
}

static void drain(struct session *session)
{
	while (record_poll(session, session->rig->send_cq->cq, POLL_LIMIT) > 0 ||
	       record_poll(session, session->rig->recv_cq->cq, POLL_LIMIT) > 0)
		record_step(session);
	session->unread_cqes = 0;
}

static void arm(struct session *session)
{
	struct ibv_cq *cq = draw_cq(session);

	RECORD(session, "arm %d", ibv_req_notify_cq(cq, one_in(session, 8)));
}

static void reconnect(struct session *session)
{
	uint32_t psn = one_in(session, 2) ? MANA_PSN_MASK - below(session, 200)
					  : below(session, UINT32_MAX);

	drain(session);
	RECORD(session, "reset %d", qp_move(session->rig->qp, IBV_QPS_RESET));
	session->connection = (struct connection){
		.mtu = IBV_MTU_256 + below(session, 5),
		.first_psn = psn,
		.acknowledged_psn = psn_previous(MANA_PSN_MASK, psn),
	};
	rig_connect(session->rig, psn, session->connection.mtu);
}

/* The device's steps */

static void make_room_for_cqe(struct session *session)
{
	if (session->unread_cqes == session->rig->send_cq->depth)
		drain(session);
	session->unread_cqes++;
}

/* The PSN may not advance, or may stop in the middle of a request. */
static uint32_t advance_psn(struct session *session)
{
	struct connection *connection = &session->connection;
	uint32_t step = one_in(session, 3) ? connection->unacknowledged_psns
					   : below(session, connection->unacknowledged_psns + 1);

	connection->unacknowledged_psns -= step;
	connection->acknowledged_psn = psn_add(MANA_PSN_MASK, connection->acknowledged_psn, step);
	return connection->acknowledged_psn;
}

static bool is_uc(const struct session *session)
{
	return session->rig->qp->qp_type == IBV_QPT_UC;
}

static void report_progress(struct session *session)
{
	struct mana_cqe cqe = { .kind = MANA_CQE_ARMED, .owner = READ_ID };

	make_room_for_cqe(session);
	if (is_uc(session)) {
		finish_uc_send(session->rig);
		return;
	}
	cqe.aeth = below(session, one_in(session, 10) ? UINT32_MAX : 1 << 29);
	cqe.psn = advance_psn(session);
	write_cqe(session->rig->send_cq, cqe);
}

static void report_receive(struct session *session)
{
	struct connection *connection = &session->connection;
	const struct rig *rig = session->rig;
	uint32_t offset = connection->next_receive * MANA_UNIT;
	const struct mana_recv_wqe *wqe =
		(const void *)(ring_of(rig, MANA_RESPONDER_RQ) +
			       offset % rig->queues.sizes[MANA_RESPONDER_RQ]);
	enum mana_cqe_type type = MANA_CQE_SEND + below(session, 4);

	if (!connection->receives || one_in(session, 20)) {
		offset -= MANA_UNIT;
	} else {
		connection->receives--;
		connection->next_receive +=
			mana_recv_wqe_units(field_get(MANA_WQE_SGES, wqe->header.control));
	}
	make_room_for_cqe(session);
	deliver(session->rig, type, offset, below(session, UINT32_MAX));
}

static void report_error(struct session *session)
{
	struct connection *connection = &session->connection;
	uint32_t code = below(session, 0x230);

	make_room_for_cqe(session);
	if (!connection->has_failed_sends && one_in(session, 2)) {
		connection->has_failed_sends = true;
		fail_sends(session->rig, code,
			   is_uc(session) ? connection->first_psn : advance_psn(session));
	} else if (!connection->has_failed_receives) {
		connection->has_failed_receives = true;
		fail_receives(session->rig, code);
	}
}

/* Sessions */

static void take_step(struct session *session, bool is_eventful)
{
	static void (*const steps[])(struct session *) = {
		post_send_chain, post_send_chain, post_recv_chain, poll_once,      poll_once,
		poll_once,       report_progress, report_receive,  report_receive, report_receive,
	};
	bool has_failed = session->rig->qp->state == IBV_QPS_ERR;

	if (is_eventful && one_in(session, has_failed ? 15 : 300))
		reconnect(session);
	else if (is_eventful && one_in(session, has_failed ? 5 : 60))
		report_error(session);
	else if (is_eventful && one_in(session, 20))
		arm(session);
	else
		steps[below(session, ARRAY_SIZE(steps))](session);
	record_step(session);
}

static void start_session(struct session *session, bool has_uc_qp)
{
	struct rig_options options = { .is_uc = has_uc_qp, .signals_all = one_in(session, 4) };

	options.has_two_cqs = one_in(session, 2);
	options.cap.max_send_wr = 1 + below(session, 130);
	options.cap.max_recv_wr = 1 + below(session, 130);
	options.cap.max_send_sge = below(session, 5);
	options.cap.max_recv_sge = below(session, 5);
	session->rig = rig_create(options);
	for (int queue = 0; queue < MANA_RC_QUEUES; queue++) {
		RECORD(session, "size %u", session->rig->queues.sizes[queue]);
		session->recorded[queue] = suite_alloc(session->rig->queues.sizes[queue] + 1);
	}
	reconnect(session);
}

static void run_session(FILE *transcript, unsigned seed)
{
	struct session session = { .transcript = transcript, .random = { seed } };

	RECORD(&session, "seed %u%s", seed, seed >= FIRST_UC_SEED ? " on UC" : "");
	start_session(&session, seed >= FIRST_UC_SEED);
	for (int i = 0; i < STEPS; i++)
		take_step(&session, seed % 2);
	drain(&session);
	suite_tidy(NULL);
}

static void try_every_error_code(FILE *transcript)
{
	struct session session = { .transcript = transcript };

	start_session(&session, false);
	for (uint32_t code = 1; code <= field_get(MANA_CQE_VENDOR_ERROR, UINT32_MAX); code++) {
		assert_int_equal(post_receives(session.rig, 1, 1), 0);
		fail_receives(session.rig, code);
		reconnect(&session);
	}
	suite_tidy(NULL);
}

int main(int argc, char **argv)
{
	FILE *transcript = argc == 2 ? fopen(argv[1], "we") : NULL;

	suite_abort_on_failure();
	if (!transcript || provider_confirm(NULL))
		return 1;
	for (unsigned seed = 0; seed < SEEDS; seed++)
		run_session(transcript, seed);
	try_every_error_code(transcript);
	return fclose(transcript) != 0;
}
