/* Acts as the device: records what was posted, and completes it at random and out of order. */
#include "adapters/efa/differential/session.h"
#include "nic/efa/rings.h"

enum {
	/* Above the index in a request id, for every depth in use. */
	GENERATION_BIT = 0x8000,
};

static const uint8_t *fetch(struct session *session, const char *name,
			    const struct efadv_wq_attr *wq, struct fetcher *fetcher)
{
	const uint8_t *entry = wq_entry(wq, fetcher->fetched);

	if ((uint16_t)fetcher->fetched == (uint16_t)*wq->doorbell)
		return NULL;
	fprintf(session->transcript, "%s %u #%u", name, wq->entry_size, fetcher->fetched++);
	for (uint32_t at = 0; at < wq->entry_size; at += sizeof(uint64_t))
		fprintf(session->transcript, " %016llx", *(const unsigned long long *)(entry + at));
	fputc('\n', session->transcript);
	return entry;
}

static void add_pending(struct fetcher *fetcher, uint64_t req_id)
{
	assert_true(fetcher->pending_count < ARRAY_SIZE(fetcher->pending));
	fetcher->pending[fetcher->pending_count++] = req_id;
}

static uint64_t id_of(const struct efa_wqe_header *wqe)
{
	return wqe->req_id | (uint64_t)wqe->req_id_ex[0] << 16 | (uint64_t)wqe->req_id_ex[1] << 32 |
	       (uint64_t)wqe->req_id_ex[2] << 48;
}

void fetch_and_record(struct session *session)
{
	const struct rings *rings = &session->rings;
	const struct efa_wqe_header *wqe;
	const struct efa_rx_desc *desc;

	while ((wqe = (const void *)fetch(session, "sq", &rings->sq, &session->sends)))
		add_pending(&session->sends, id_of(wqe));
	while ((desc = (const void *)fetch(session, "rq", &rings->rq, &session->receives)))
		if (desc->lkey_ctrl & EFA_RX_FIRST)
			add_pending(&session->receives, desc->req_id);
	RECORD(session, "doorbells %x %x", *rings->sq.doorbell, *rings->rq.doorbell);
}

/* Now and then a CQE with a 16-bit id is a stale one, and the request stays pending. */
static uint64_t choose_request(struct session *session, struct fetcher *fetcher)
{
	bool has_generation = fetcher == &session->receives ||
			      !(session->rings.sq.caps & EFADV_WQ_CAPS_64_BIT_REQ_ID);
	uint64_t *chosen = &fetcher->pending[draw_up_to(session, fetcher->pending_count - 1)];
	uint64_t req_id = *chosen;

	if (has_generation && makes_mistake(session))
		return req_id ^ GENERATION_BIT;
	*chosen = fetcher->pending[--fetcher->pending_count];
	return req_id;
}

static void set_id(struct efa_cqe *cqe, uint64_t req_id, bool is_receive)
{
	cqe->req_id = (uint16_t)req_id;
	if (is_receive)
		return;
	cqe->length = (uint16_t)(req_id >> 16);
	cqe->ah = (uint16_t)(req_id >> 32);
	cqe->src_qp_num = (uint16_t)(req_id >> 48);
}

static void write_cqe(struct session *session, enum efa_op opcode, bool is_receive)
{
	const struct efadv_cq_attr *cq =
		is_receive ? &session->rings.recv_cq : &session->rings.send_cq;
	struct fetcher *fetcher = is_receive ? &session->receives : &session->sends;
	struct efa_cqe cqe = { 0 };

	if (is_receive) {
		pattern_fill(&cqe, sizeof(cqe), draw(session));
		cqe.ah = draw_flag(session) ? EFA_AH_UNKNOWN : cqe.ah;
	}
	cqe.status = draw_flag(session) ? EFA_STATUS_OK : draw_up_to(session, 20);
	cqe.qp_num = session->qp->qp_num;
	cqe.flags = cq_phase(cq, fetcher->completed) | field_prep(EFA_CQE_OP, opcode) |
		    field_prep(EFA_CQE_QUEUE, is_receive ? EFA_QUEUE_RECV : EFA_QUEUE_SEND);
	if (is_receive && draw_flag(session))
		cqe.flags |= EFA_CQE_HAS_IMM;
	if (is_receive && opcode == EFA_OP_RDMA_WRITE && draw_flag(session))
		cqe.flags |= EFA_CQE_UNSOLICITED;
	else
		set_id(&cqe, choose_request(session, fetcher), is_receive);
	memcpy(cq_entry(cq, fetcher->completed++), &cqe, sizeof(cqe));
}

static void record_wc(struct session *session, const struct ibv_wc *wc)
{
	assert_int_equal(wc->qp_num, session->qp->qp_num);
	RECORD(session, "wc %llx status %d/%u opcode %d flags %x", (unsigned long long)wc->wr_id,
	       wc->status, wc->vendor_err, wc->opcode, wc->wc_flags);
	if (wc->opcode & IBV_WC_RECV)
		RECORD(session, "  %u bytes from %u/%u sl %u imm %x", wc->byte_len, wc->slid,
		       wc->src_qp, wc->sl, wc->wc_flags & IBV_WC_WITH_IMM ? wc->imm_data : 0);
}

static void poll_in_batches(struct session *session, struct ibv_cq *cq)
{
	struct ibv_wc wcs[8];
	int polled;

	do {
		polled = ibv_poll_cq(cq, 1 + draw_up_to(session, ARRAY_SIZE(wcs) - 1), wcs);
		RECORD(session, "poll_cq %d", polled);
		for (int i = 0; i < polled; i++)
			record_wc(session, &wcs[i]);
	} while (polled);
}

static void record_current(struct session *session, struct ibv_cq_ex *cq)
{
	struct efadv_cq *efa = efadv_cq_from_ibv_cq_ex(cq);
	unsigned flags = ibv_wc_read_wc_flags(cq);
	union ibv_gid gid = { 0 };
	int err = efadv_wc_read_sgid(efa, &gid);

	RECORD(session, "wc_ex %llx status %d/%u opcode %d flags %x", (unsigned long long)cq->wr_id,
	       cq->status, ibv_wc_read_vendor_err(cq), ibv_wc_read_opcode(cq), flags);
	RECORD(session, "  %u bytes from %u/%u imm %x sgid %d/%llx unsolicited %d",
	       ibv_wc_read_byte_len(cq), ibv_wc_read_slid(cq), ibv_wc_read_src_qp(cq),
	       flags & IBV_WC_WITH_IMM ? ibv_wc_read_imm_data(cq) : 0, err, gid.global.interface_id,
	       efa->wc_is_unsolicited && efadv_wc_is_unsolicited(efa));
}

static void poll_one_by_one(struct session *session, struct ibv_cq_ex *cq)
{
	struct ibv_poll_cq_attr attr = { 0 };
	int err;

	do {
		err = ibv_start_poll(cq, &attr);
		if (!err) {
			for (; !err; err = ibv_next_poll(cq))
				record_current(session, cq);
			ibv_end_poll(cq);
		}
		RECORD(session, "poll %d", err);
	} while (err != ENOENT);
}

void complete_and_poll(struct session *session)
{
	for (uint32_t i = draw_up_to(session, MAX_BATCH); i && session->sends.pending_count; i--)
		write_cqe(session, draw_up_to(session, EFA_OP_RDMA_WRITE), false);
	for (uint32_t i = draw_up_to(session, 8); i && session->receives.pending_count; i--)
		write_cqe(session, draw_flag(session) ? EFA_OP_SEND : EFA_OP_RDMA_WRITE, true);

	poll_in_batches(session, session->end->send_cq);
	if (draw_flag(session))
		poll_in_batches(session, session->end->recv_cq);
	else
		poll_one_by_one(session, recv_cq_ex(session->end));

	/*
	 * libefa does not update the doorbell after a poll that finds nothing. Arming updates it.
	 */
	assert_int_equal(ibv_req_notify_cq(session->end->recv_cq, 0), 0);
	RECORD(session, "cq_doorbells %x %x", *session->rings.send_cq.doorbell,
	       *session->rings.recv_cq.doorbell);
}
