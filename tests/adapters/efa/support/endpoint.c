/* Building and dismantling endpoints. */
#include "adapters/efa/support/endpoint.h"

#include "support/pages.h"

enum {
	GUARD_SIZE = 65536
};

static uint32_t or_default(uint32_t value, uint32_t fallback)
{
	return value ? value : fallback;
}

static bool can(const struct endpoint *endpoint, uint32_t capability)
{
	return endpoint->device.device_caps & capability;
}

struct efadv_device_attr efa_attributes(struct ibv_context *context)
{
	struct efadv_device_attr attr;

	assert_int_equal(efadv_query_device(context, &attr, sizeof(attr)), 0);
	return attr;
}

static uint64_t available_operations(const struct endpoint *endpoint, bool ud)
{
	uint64_t operations = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;

	if (!ud && can(endpoint, EFADV_DEVICE_ATTR_CAPS_RDMA_READ))
		operations |= IBV_QP_EX_WITH_RDMA_READ;
	if (!ud && can(endpoint, EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE))
		operations |= IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
	return operations;
}

struct qp_description qp_describe(const struct endpoint *endpoint, struct endpoint_options options)
{
	struct ibv_qp_cap cap = {
		.max_send_wr = or_default(options.send_depth, 32),
		.max_recv_wr = or_default(options.recv_depth, 32),
		.max_send_sge = 2,
		.max_recv_sge = or_default(options.recv_sges, 2),
		.max_inline_data = options.inline_size,
	};
	struct ibv_qp_init_attr_ex core = {
		.send_cq = endpoint->send_cq,
		.recv_cq = endpoint->recv_cq,
		.cap = cap,
		.qp_type = options.ud ? IBV_QPT_UD : IBV_QPT_DRIVER,
		.sq_sig_all = !options.selective_signals,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = endpoint->pd,
		.send_ops_flags = available_operations(endpoint, options.ud),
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

struct ibv_qp *qp_create(struct qp_description *description)
{
	struct ibv_qp *qp = make_qp(description);

	if (qp)
		suite_defer(destroy_qp, qp);
	return qp;
}

struct ibv_qp *qp_add(const struct endpoint *endpoint, struct endpoint_options options)
{
	struct qp_description description = qp_describe(endpoint, options);

	return qp_create(&description);
}

static void deregister(void *mr)
{
	assert_int_equal(ibv_dereg_mr(mr), 0);
}

struct ibv_mr *mr_add(const struct endpoint *endpoint, size_t length, unsigned access)
{
	struct ibv_mr *mr = ibv_reg_mr(endpoint->pd, endpoint->memory, length, access);

	if (mr)
		suite_defer(deregister, mr);
	return mr;
}

int qp_to_init(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 1, .qkey = QKEY };

	return ibv_modify_qp(qp, &attr,
			     IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
}

void endpoint_bring_up(struct endpoint *endpoint)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTS,
				    .rnr_retry = endpoint->options.rnr_retry };
	int mask = IBV_QP_STATE | IBV_QP_SQ_PSN;

	if (endpoint->options.limit_rnr)
		mask |= IBV_QP_RNR_RETRY;
	assert_int_equal(qp_to_init(endpoint->qp), 0);
	assert_int_equal(qp_move(endpoint->qp, IBV_QPS_RTR), 0);
	assert_int_equal(ibv_modify_qp(endpoint->qp, &attr, mask), 0);
}

void endpoint_destroy_qp(struct endpoint *endpoint)
{
	if (endpoint->qp)
		destroy_qp(endpoint->qp);
	endpoint->qp = NULL;
}

void endpoint_deregister(struct endpoint *endpoint)
{
	if (endpoint->mr)
		deregister(endpoint->mr);
	endpoint->mr = NULL;
}

/* The PD and its AHs go with the context. */
static void dismantle(void *object)
{
	struct endpoint *endpoint = object;

	endpoint_destroy_qp(endpoint);
	endpoint_deregister(endpoint);
	assert_int_equal(ibv_destroy_cq(endpoint->send_cq), 0);
	assert_int_equal(ibv_destroy_cq(endpoint->recv_cq), 0);
	if (endpoint->channel)
		assert_int_equal(ibv_destroy_comp_channel(endpoint->channel), 0);
	munmap(endpoint->memory - GUARD_SIZE, MEMORY_SIZE + 2 * GUARD_SIZE);
}

static void make_memory(struct endpoint *endpoint)
{
	uint8_t *guarded = mmap(NULL, MEMORY_SIZE + 2 * GUARD_SIZE, PROT_NONE,
				MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	unsigned access = IBV_ACCESS_LOCAL_WRITE;

	assert_ptr_not_equal(guarded, MAP_FAILED);
	endpoint->memory = guarded + GUARD_SIZE;
	pages_set_writable(pages_around(endpoint->memory, MEMORY_SIZE), true);
	if (can(endpoint, EFADV_DEVICE_ATTR_CAPS_RDMA_READ))
		access |= IBV_ACCESS_REMOTE_READ;
	if (can(endpoint, EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE))
		access |= IBV_ACCESS_REMOTE_WRITE;
	endpoint->mr = ibv_reg_mr(endpoint->pd, endpoint->memory, MEMORY_SIZE, access);
	assert_non_null(endpoint->mr);
	endpoint->lkey = endpoint->mr->lkey;
}

static void make_cqs(struct endpoint *endpoint)
{
	struct ibv_cq_init_attr_ex core = { .cqe = or_default(endpoint->options.cq_depth, 256),
					    .wc_flags = IBV_WC_STANDARD_FLAGS };
	struct efadv_cq_init_attr efa = { .wc_flags = EFADV_WC_EX_WITH_SGID };

	if (endpoint->options.has_channel) {
		core.channel = endpoint->channel = ibv_create_comp_channel(endpoint->context);
		assert_non_null(endpoint->channel);
	}
	if (can(endpoint, EFADV_DEVICE_ATTR_CAPS_UNSOLICITED_WRITE_RECV))
		efa.wc_flags |= EFADV_WC_EX_WITH_IS_UNSOLICITED;
	endpoint->send_cq = ibv_create_cq(endpoint->context, (int)core.cqe, NULL, core.channel, 0);
	endpoint->recv_cq_ex = efadv_create_cq(endpoint->context, &core, &efa, sizeof(efa));
	assert_non_null(endpoint->send_cq);
	assert_non_null(endpoint->recv_cq_ex);
	endpoint->recv_cq = ibv_cq_ex_to_cq(endpoint->recv_cq_ex);
}

struct endpoint *endpoint_open(struct endpoint_options options)
{
	struct endpoint *endpoint = suite_alloc(sizeof(*endpoint));
	struct qp_description description;

	endpoint->options = options;
	endpoint->context = device_open(options.device ? options.device : "efa_0");
	endpoint->device = efa_attributes(endpoint->context);
	endpoint->pd = ibv_alloc_pd(endpoint->context);
	assert_non_null(endpoint->pd);
	make_memory(endpoint);
	make_cqs(endpoint);
	suite_defer(dismantle, endpoint);

	description = qp_describe(endpoint, options);
	endpoint->qp = make_qp(&description);
	assert_non_null(endpoint->qp);
	endpoint->qp_ex = ibv_qp_to_qp_ex(endpoint->qp);
	endpoint->address = (struct address){ .qpn = endpoint->qp->qp_num,
					      .qkey = QKEY,
					      .rkey = endpoint->mr->rkey,
					      .memory = (uintptr_t)endpoint->memory };
	assert_int_equal(ibv_query_gid(endpoint->context, 1, 0, &endpoint->address.gid), 0);
	if (!options.stay_in_reset)
		endpoint_bring_up(endpoint);
	return endpoint;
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

void endpoint_aim(struct endpoint *endpoint, const struct address *target)
{
	endpoint->ah = ah_create(endpoint->pd, &target->gid);
	endpoint->target = *target;
}

struct pair pair_of(struct endpoint *a, struct endpoint *b)
{
	endpoint_aim(a, &b->address);
	endpoint_aim(b, &a->address);
	return (struct pair){ a, b };
}

uint32_t known_capabilities(void)
{
	if (provider_since(RELEASE_UNSOLICITED))
		return 0x1f;
	return provider_since(RELEASE_WRITE) ? 0x0f : 0x07;
}
