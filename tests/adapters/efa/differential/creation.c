/* Random requests for QPs, CQs, completion counters and depths. */
#include "adapters/efa/differential/session.h"

#define DRAW_FROM(session, values) (values)[draw_up_to(session, ARRAY_SIZE(values) - 1)]

/* libefa divides by this count, so it is never 0. */
static uint32_t draw_recv_sges(struct session *session)
{
	return 1 + draw_within(session, 2);
}

static uint32_t draw_inline_size(struct session *session)
{
	static const uint32_t sizes[] = { 0, 1, 31, 32, 33, 64, 80 };

	return makes_mistake(session) ? 81 : DRAW_FROM(session, sizes);
}

static uint32_t draw_size(struct session *session, size_t whole)
{
	return makes_mistake(session) ? draw_up_to(session, whole) : whole;
}

void try_depth_verbs(struct session *session)
{
	struct ibv_context *context = session->end->context;
	struct efadv_sq_depth_attr sq = { .comp_mask = makes_mistake(session) };
	struct efadv_rq_depth_attr rq = { .comp_mask = makes_mistake(session) };

	sq.flags = draw_up_to(session, 3);
	sq.max_send_sge = draw_within(session, 2);
	sq.max_rdma_sge = draw_within(session, 1);
	sq.max_inline_data = draw_inline_size(session);
	rq.max_recv_sge = draw_recv_sges(session);
	RECORD(session, "sq_depth %d",
	       efadv_get_max_sq_depth(context, &sq, draw_size(session, sizeof(sq))));
	RECORD(session, "rq_depth %d",
	       efadv_get_max_rq_depth(context, &rq, draw_size(session, sizeof(rq))));
}

void try_any_cq(struct session *session)
{
	static const uint32_t depths[] = { 1, 2, 3, 100, 4096, 32768, 32769 };
	struct ibv_cq_init_attr_ex core = { .cqe = DRAW_FROM(session, depths) };
	struct efadv_cq_init_attr efa = { .comp_mask = makes_mistake(session) };
	struct ibv_cq_ex *cq;

	core.wc_flags = draw_within(session, IBV_WC_STANDARD_FLAGS);
	core.comp_mask = makes_mistake(session) ? 4 : draw_flag(session);
	core.flags = draw_within(session, IBV_CREATE_CQ_ATTR_SINGLE_THREADED);
	efa.wc_flags = draw_within(session, 3);
	if (draw_flag(session))
		dma_buf_offer_to_cq(session->dma_buf, &efa);
	cq = efadv_create_cq(session->end->context, &core, &efa, draw_size(session, sizeof(efa)));
	RECORD(session, "create_cq %d cqe %d", cq ? 0 : errno, cq ? cq->cqe : 0);
	if (cq)
		assert_int_equal(ibv_destroy_cq(ibv_cq_ex_to_cq(cq)), 0);
}

static void draw_location(struct session *session, struct efadv_memory_location *location)
{
	location->type = draw_within(session, EFADV_MEMORY_LOCATION_DMABUF);
	location->dmabuf.fd = makes_mistake(session) ? -1 : session->dma_buf->fd;
	location->dmabuf.offset = sizeof(uint64_t) * draw_flag(session);
	location->dmabuf.offset += makes_mistake(session);
	if (draw_up_to(session, 3))
		location->ptr = session->dma_buf->bytes + location->dmabuf.offset;
}

void try_any_comp_cntr(struct session *session)
{
	struct comp_cntr_init_attr core = { .comp_mask = makes_mistake(session) };
	struct efadv_comp_cntr_init_attr efa = { .comp_mask = makes_mistake(session) };
	struct ibv_comp_cntr *cntr;
	uint64_t counts[2] = { 0 };

	core.type = makes_mistake(session);
	core.flags = makes_mistake(session);
	efa.flags = draw_within(session, 3);
	draw_location(session, &efa.comp_cntr_ext_mem);
	draw_location(session, &efa.err_cntr_ext_mem);
	/* libefa reads all of the structure, however short it is said to be. */
	cntr = efadv_create_comp_cntr(session->end->context, (void *)&core, &efa,
				      makes_mistake(session) ? 16 : sizeof(efa));
	RECORD(session, "create_comp_cntr %d", cntr ? 0 : errno);
	if (!cntr)
		return;
	RECORD(session, "set %d", ibv_set_comp_cntr(cntr, draw(session)));
	RECORD(session, "inc %d", ibv_inc_err_comp_cntr(cntr, draw(session)));
	RECORD(session, "read %d", ibv_read_comp_cntr(cntr, &counts[0]));
	RECORD(session, "read_err %d", ibv_read_err_comp_cntr(cntr, &counts[1]));
	RECORD(session, "counts %lx %lx", counts[0], counts[1]);
	assert_int_equal(ibv_destroy_comp_cntr(cntr), 0);
}

static void spoil_core_attributes(struct session *session, struct ibv_qp_init_attr_ex *core)
{
	if (makes_mistake(session))
		core->qp_type = draw_flag(session) ? IBV_QPT_RC : IBV_QPT_UD;
	if (makes_mistake(session))
		core->comp_mask ^= 1U << draw_up_to(session, 6);
	if (makes_mistake(session))
		core->send_ops_flags ^= 1U << draw_up_to(session, 6);
	if (makes_mistake(session))
		core->recv_cq = NULL;
}

static struct qp_description describe_any_qp(struct session *session)
{
	static const uint32_t send_depths[] = { 0, 1, 32, 33, 100, 2048, 2049, 4096, 4097 };
	static const uint32_t recv_depths[] = { 1, 3, 100, 10922, 10923, 16384, 16385, 32769 };
	struct qp_description qp =
		qp_describe(session->end, OPTIONS(.ud = draw_up_to(session, 4) == 0));

	qp.core.cap.max_send_wr = DRAW_FROM(session, send_depths);
	qp.core.cap.max_recv_wr = DRAW_FROM(session, recv_depths);
	qp.core.cap.max_send_sge = draw_within(session, 2);
	qp.core.cap.max_recv_sge = draw_recv_sges(session);
	qp.core.cap.max_inline_data = draw_inline_size(session);
	spoil_core_attributes(session, &qp.core);
	qp.efa.comp_mask = makes_mistake(session);
	qp.efa.driver_qp_type = makes_mistake(session);
	qp.efa.flags = draw_flag(session) ? draw_within(session, 3) : 0;
	qp.efa.reserved = makes_mistake(session);
	qp.efa.wr_flags = draw_within(session, EFADV_WR_EX_WITH_PROCESSING_HINTS);
	return qp;
}

static void record_qp(struct session *session, struct ibv_qp *qp, const struct ibv_qp_cap *cap)
{
	struct rings rings;

	RECORD(session, "create_qp %d", qp ? 0 : errno);
	if (!qp)
		return;
	rings = rings_of(qp);
	RECORD(session, "cap %u %u %u %u %u", cap->max_send_wr, cap->max_recv_wr, cap->max_send_sge,
	       cap->max_recv_sge, cap->max_inline_data);
	RECORD(session, "rings %ux%u batch %u caps %u, %ux%u batch %u", rings.sq.num_entries,
	       rings.sq.entry_size, rings.sq.max_batch, rings.sq.caps, rings.rq.num_entries,
	       rings.rq.entry_size, rings.rq.max_batch);
}

void try_any_qp(struct session *session)
{
	struct ibv_context *context = session->end->context;
	struct qp_description description = describe_any_qp(session);
	struct ibv_qp_init_attr_ex *core = &description.core;
	struct ibv_qp *qp;

	if ((core->qp_type == IBV_QPT_DRIVER) != makes_mistake(session))
		qp = efadv_create_qp_ex(context, core, &description.efa,
					draw_size(session, sizeof(description.efa)));
	else
		qp = ibv_create_qp_ex(context, core);
	record_qp(session, qp, &core->cap);
	if (qp)
		assert_int_equal(ibv_destroy_qp(qp), 0);
}

static struct qp_description describe_usable_qp(struct session *session)
{
	const struct efadv_device_attr device = efa_attributes(session->end->context);
	struct efa_options options = { .ud = draw_up_to(session, 5) == 0 };
	struct qp_description qp;

	options.selective_signals = draw_flag(session);
	options.send_depth = 1 + draw_up_to(session, MAX_DEPTH - 1);
	options.recv_depth = 1 + draw_up_to(session, MAX_DEPTH - 1);
	options.recv_sges = 1 + draw_up_to(session, 2);
	options.inline_size = draw_up_to(session, device.inline_buf_size_ex);
	if (device.device_caps & EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE)
		options.qp_flags = draw_up_to(session, 3);
	qp = qp_describe(session->end, options);
	qp.core.cap.max_send_sge = 1 + draw_flag(session);
	qp.efa.wr_flags = options.ud ? 0 : EFADV_WR_EX_WITH_PROCESSING_HINTS;
	return qp;
}

void create_usable_qp(struct session *session)
{
	struct end owner = *session->end;

	session->description = describe_usable_qp(session);
	owner.qp = session->qp = qp_add_described(&session->description);
	assert_non_null(session->qp);
	record_qp(session, session->qp, &session->description.core.cap);
	session->rings = rings_detached(session->qp);
	end_advance(&owner, IBV_QPS_RTS);
}
