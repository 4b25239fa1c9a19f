/* Making and destroying ends. */
#include "adapters/efa/support/end.h"

#include "support/qp_mask.h"

static uint32_t or_default(uint32_t value, uint32_t fallback)
{
	return value ? value : fallback;
}

static bool has_capability(const struct end *end, uint32_t capability)
{
	return efa_attributes(end->context).device_caps & capability;
}

struct efadv_device_attr efa_attributes(struct ibv_context *context)
{
	struct efadv_device_attr attr;

	assert_int_equal(efadv_query_device(context, &attr, sizeof(attr)), 0);
	return attr;
}

struct qp_description qp_describe(const struct end *end, struct efa_options options)
{
	struct ibv_qp_cap cap = {
		.max_send_wr = or_default(options.send_depth, 32),
		.max_recv_wr = or_default(options.recv_depth, 32),
		.max_send_sge = 2,
		.max_recv_sge = or_default(options.recv_sges, 2),
		.max_inline_data = options.inline_size,
	};
	struct ibv_qp_init_attr_ex core = {
		.send_cq = end->send_cq,
		.recv_cq = end->recv_cq,
		.cap = cap,
		.qp_type = options.ud ? IBV_QPT_UD : IBV_QPT_DRIVER,
		.sq_sig_all = !options.selective_signals,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = end->pd,
		.send_ops_flags = options.ud ? IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM
					     : srd_operations(end->context),
	};

	return (struct qp_description){ core, { .flags = options.qp_flags } };
}

static struct ibv_qp *make_qp(struct qp_description *description)
{
	struct ibv_context *context = description->core.pd->context;

	if (description->core.qp_type != IBV_QPT_DRIVER)
		return ibv_create_qp_ex(context, &description->core);
	return efadv_create_qp_ex(context, &description->core, &description->efa,
				  sizeof(description->efa));
}

static void destroy_qp(void *qp)
{
	assert_int_equal(ibv_destroy_qp(qp), 0);
}

struct ibv_qp *qp_add_described(struct qp_description *description)
{
	struct ibv_qp *qp = make_qp(description);

	if (qp)
		suite_defer(destroy_qp, qp);
	return qp;
}

struct ibv_qp *qp_add(const struct end *end, struct efa_options options)
{
	struct qp_description description = qp_describe(end, options);

	return qp_add_described(&description);
}

static void deregister(void *mr)
{
	assert_int_equal(ibv_dereg_mr(mr), 0);
}

struct ibv_mr *mr_add(const struct end *end, size_t length, unsigned access)
{
	struct ibv_mr *mr = ibv_reg_mr(end->pd, end->memory, length, access);

	if (mr)
		suite_defer(deregister, mr);
	return mr;
}

int qp_to_init(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 1, .qkey = QKEY };

	return ibv_modify_qp(qp, &attr, qp_required_mask(qp->qp_type, IBV_QPS_INIT));
}

void end_destroy_qp(struct end *end)
{
	if (end->qp)
		destroy_qp(end->qp);
	end->qp = NULL;
}

void end_deregister(struct end *end)
{
	if (end->mr)
		deregister(end->mr);
	end->mr = NULL;
}

/* The PD and its AHs go with the context. */
static void destroy_queues(void *object)
{
	struct end *end = object;

	end_destroy_qp(end);
	end_deregister(end);
	assert_int_equal(ibv_destroy_cq(end->send_cq), 0);
	assert_int_equal(ibv_destroy_cq(end->recv_cq), 0);
	if (end->channel)
		assert_int_equal(ibv_destroy_comp_channel(end->channel), 0);
}

static void make_cqs(struct end *end, const struct efa_options *options)
{
	struct ibv_cq_init_attr_ex core = { .cqe = or_default(options->cq_depth, 256),
					    .wc_flags = IBV_WC_STANDARD_FLAGS };
	struct efadv_cq_init_attr efa = { .wc_flags = EFADV_WC_EX_WITH_SGID };

	if (options->has_channel) {
		core.channel = end->channel = ibv_create_comp_channel(end->context);
		assert_non_null(end->channel);
	}
	if (has_capability(end, EFADV_DEVICE_ATTR_CAPS_UNSOLICITED_WRITE_RECV))
		efa.wc_flags |= EFADV_WC_EX_WITH_IS_UNSOLICITED;
	end->send_cq = ibv_create_cq(end->context, (int)core.cqe, NULL, core.channel, 0);
	if (options->recv_cq_memory)
		dma_buf_offer_to_cq(options->recv_cq_memory, &efa);
	end->recv_cq = ibv_cq_ex_to_cq(efadv_create_cq(end->context, &core, &efa, sizeof(efa)));
	assert_true(end->send_cq && end->recv_cq);
}

static unsigned available_access(const struct end *end)
{
	unsigned access = IBV_ACCESS_LOCAL_WRITE;

	if (has_capability(end, EFADV_DEVICE_ATTR_CAPS_RDMA_READ))
		access |= IBV_ACCESS_REMOTE_READ;
	if (has_capability(end, EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE))
		access |= IBV_ACCESS_REMOTE_WRITE;
	return access;
}

struct end *efa_end_create(struct efa_options options)
{
	struct end queues = { .context = device_open(options.device ? options.device : "efa_0") };
	struct qp_description description;
	struct end *end;

	make_cqs(&queues, &options);
	end = end_prepare((struct end_options){ .beside = &queues,
						.shares_cqs = true,
						.access = available_access(&queues),
						.memory_size = EFA_MEMORY_SIZE });
	suite_defer(destroy_queues, end);
	description = qp_describe(end, options);
	end_set_qp(end, make_qp(&description));
	end->qp_ex = ibv_qp_to_qp_ex(end->qp); /* on UD too */
	end->attr.rnr_retry = options.rnr_retry;
	end->optional_rts_mask = options.limit_rnr ? IBV_QP_RNR_RETRY : 0;
	if (!options.stay_in_reset)
		end_advance(end, IBV_QPS_RTS);
	return end;
}

struct ibv_ah *ah_create(struct ibv_pd *pd, const union ibv_gid *gid)
{
	struct ibv_ah_attr attr = { .grh.dgid = *gid, .is_global = 1, .port_num = 1 };
	struct ibv_ah *ah = ibv_create_ah(pd, &attr);

	assert_non_null(ah);
	return ah;
}

uint16_t ah_number(struct ibv_ah *ah)
{
	struct efadv_ah_attr attr;

	assert_int_equal(efadv_query_ah(ah, &attr, sizeof(attr)), 0);
	return attr.ahn;
}

struct end_pair pair_of(struct end *a, struct end *b)
{
	end_aim(a, b->own);
	end_aim(b, a->own);
	return (struct end_pair){ a, b };
}

uint32_t known_capabilities(void)
{
	if (provider_since(RELEASE_COMP_CNTR))
		return 0x7f;
	if (provider_since(RELEASE_RINGS))
		return 0x3f;
	if (provider_since(RELEASE_UNSOLICITED))
		return 0x1f;
	return provider_since(RELEASE_WRITE) ? 0x0f : 0x07;
}
