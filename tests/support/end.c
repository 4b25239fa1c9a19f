#include "support/end.h"

#include <dlfcn.h>
#include <infiniband/efadv.h>
#include <stdio.h>
#include <stdlib.h>

#include "support/pages.h"
#include "support/qp_mask.h"
#include "support/suite.h"
#include "support/traits.h"
#include "support/verbs.h"

enum {
	GUARD_SIZE = 65536,
	READ_DEPTH = 16,
	ACK_TIMEOUT = 10, /* 4 ms */
	RETRIES = 7,      /* for RNR, without limit */
	HOP_LIMIT = 64,
};

enum ibv_qp_type default_qp_type;

/* As a program does that loads libibverbs itself. */
static struct ibv_context *open_unhooked(struct ibv_device *device)
{
	void *library = dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD);
	__typeof__(&ibv_open_device) stock = dlvsym(library, "ibv_open_device", "IBVERBS_1.1");
	struct ibv_context *context = stock(device);

	dlclose(library);
	assert_true(context && !is_hook(context->ops.poll_cq));
	return context;
}

struct ibv_context *adapter_open(unsigned index)
{
	char name[IBV_SYSFS_NAME_MAX];

	(void)snprintf(name, sizeof(name), "%s_%u", traits()->model, index);
	return device_open_with(name, getenv("TEST_UNHOOKED") ? open_unhooked : ibv_open_device);
}

static struct ibv_qp *create_srd_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct efadv_qp_init_attr srd = { .driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD };
	struct ibv_qp_init_attr_ex extended = {
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = pd,
		.send_ops_flags = srd_operations(pd->context),
	};
	struct ibv_qp *qp;

	memcpy(&extended, attr, offsetof(struct ibv_qp_init_attr_ex, comp_mask));
	qp = efadv_create_qp_ex(pd->context, &extended, &srd, sizeof(srd));
	attr->cap = extended.cap;
	return qp;
}

uint64_t srd_operations(struct ibv_context *context)
{
	uint64_t operations = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
	struct efadv_device_attr device;

	assert_int_equal(efadv_query_device(context, &device, sizeof(device)), 0);
	if (device.device_caps & EFADV_DEVICE_ATTR_CAPS_RDMA_READ)
		operations |= IBV_QP_EX_WITH_RDMA_READ;
	if (device.device_caps & EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE)
		operations |= IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
	return operations;
}

struct ibv_qp *qp_create(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	return attr->qp_type == IBV_QPT_DRIVER ? create_srd_qp(pd, attr) : ibv_create_qp(pd, attr);
}

static struct end_options with_defaults(struct end_options options)
{
	if (!options.type)
		options.type = default_qp_type ? default_qp_type : reliable_qp_type(traits());
	if (!options.depth)
		options.depth = DEPTH;
	if (!options.cq_depth)
		options.cq_depth = 2 * options.depth;
	if (!options.access)
		options.access = adapter_has(HAS_ATOMICS) ? ALL_ACCESS : READ_WRITE_ACCESS;
	if (!options.memory_size)
		options.memory_size = MEMORY_SIZE;
	return options;
}

static void unmap(void *object)
{
	const struct pages *pages = object;

	munmap(pages->start, pages->size);
}

static uint8_t *map_between_guards(size_t size)
{
	struct pages *pages = suite_alloc(sizeof(*pages));
	uint8_t *memory;

	pages->size = size + 2 * (size_t)GUARD_SIZE;
	pages->start = mmap(NULL, pages->size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert_ptr_not_equal(pages->start, MAP_FAILED);
	suite_defer(unmap, pages);
	memory = (uint8_t *)pages->start + GUARD_SIZE;
	pages_set_writable(pages_around(memory, size), true);
	return memory;
}

struct ibv_mr *end_register(const struct end *end, size_t length, unsigned access)
{
	struct ibv_mr *mr = ibv_reg_mr(end->pd, end->memory, length, access);

	assert_non_null(mr);
	return mr;
}

/* Makes whatever the end has not been lent. */
static void make_domain(struct end *end, const struct end_options *options)
{
	/* Before the context, so that the memory outlasts any traffic. */
	if (!end->memory)
		end->memory = map_between_guards(options->memory_size);
	if (!end->context)
		end->context = adapter_open(options->adapter);
	if (!end->port.max_mtu) {
		assert_int_equal(ibv_query_device(end->context, &end->limits), 0);
		assert_int_equal(ibv_query_port(end->context, 1, &end->port), 0);
		assert_int_equal(ibv_query_gid(end->context, 1, options->gid_index, &end->own.gid),
				 0);
	}
	if (!end->pd)
		end->pd = ibv_alloc_pd(end->context);
	assert_non_null(end->pd);
	if (!end->mr)
		end->mr = end_register(end, options->memory_size, options->access);
	end->lkey = end->mr->lkey;
	end->own.memory = (uintptr_t)end->memory;
	end->own.qkey = QKEY;
	end->own.rkey = end->mr->rkey;
	end->own.lid = end->port.lid;
}

static struct ibv_cq *make_cq(const struct end *end, uint32_t depth)
{
	struct ibv_cq *cq = ibv_create_cq(end->context, (int)depth, NULL, end->channel, 0);

	assert_non_null(cq);
	return cq;
}

static void make_cqs(struct end *end, const struct end_options *options)
{
	end->channel = options->channel;
	if (options->has_channel) {
		end->channel = ibv_create_comp_channel(end->context);
		assert_non_null(end->channel);
	}
	end->send_cq = make_cq(end, options->cq_depth);
	end->recv_cq = options->has_one_cq ? end->send_cq : make_cq(end, options->cq_depth);
}

struct end *end_prepare(struct end_options options)
{
	struct end *end = suite_alloc(sizeof(*end));

	options = with_defaults(options);
	if (options.beside)
		*end = *options.beside;
	make_domain(end, &options);
	if (!options.shares_cqs)
		make_cqs(end, &options);
	end->qp = NULL;
	end->ah = NULL;
	end->attr = (struct ibv_qp_attr){
		.path_mtu = end->port.active_mtu,
		.qkey = QKEY,
		.qp_access_flags = options.access,
		.ah_attr = { .is_global = !adapter_has(HAS_LIDS),
			     .grh = { .sgid_index = options.gid_index, .hop_limit = HOP_LIMIT },
			     .port_num = 1 },
		.max_rd_atomic = READ_DEPTH,
		.max_dest_rd_atomic = READ_DEPTH,
		.min_rnr_timer = 1,
		.port_num = 1,
		.timeout = ACK_TIMEOUT,
		.retry_cnt = RETRIES,
		.rnr_retry = RETRIES,
	};
	return end;
}

void end_set_qp(struct end *end, struct ibv_qp *qp)
{
	assert_non_null(qp);
	end->qp = qp;
	end->qp_ex = qp->qp_type == IBV_QPT_DRIVER ? ibv_qp_to_qp_ex(qp) : NULL;
	end->own.qpn = qp->qp_num;
}

struct end *end_create(struct end_options options)
{
	struct end *end = end_prepare(options);
	uint32_t sges = MIN_OF(SGES, end->limits.max_sge);
	struct ibv_qp_init_attr attr;

	options = with_defaults(options);
	attr = (struct ibv_qp_init_attr){
		.send_cq = end->send_cq,
		.recv_cq = end->recv_cq,
		.srq = options.srq,
		.cap = { options.depth, options.depth, sges, sges, options.inline_size },
		.qp_type = options.type,
		.sq_sig_all = options.signals_all,
	};
	end_set_qp(end, qp_create(end->pd, &attr));
	end->cap = attr.cap;
	return end;
}

void end_aim(struct end *end, struct address peer)
{
	end->peer = peer;
	end->attr.ah_attr.dlid = peer.lid;
	end->attr.ah_attr.grh.dgid = peer.gid;
	end->attr.dest_qp_num = peer.qpn;
	if (is_datagram_type(end->qp->qp_type)) {
		end->ah = ibv_create_ah(end->pd, &end->attr.ah_attr);
		assert_non_null(end->ah);
	}
}

int end_step(struct end *end, enum ibv_qp_state state)
{
	int mask = qp_required_mask(end->qp->qp_type, state);

	end->attr.qp_state = state;
	return ibv_modify_qp(end->qp, &end->attr,
			     state == IBV_QPS_RTS ? mask | end->optional_rts_mask : mask);
}

void end_advance(struct end *end, enum ibv_qp_state state)
{
	assert_in_range(end->qp->state, IBV_QPS_RESET, state);
	for (enum ibv_qp_state next = end->qp->state + 1; next <= state; next++)
		assert_int_equal(end_step(end, next), 0);
}

void end_connect(struct end *end, struct address peer)
{
	end_aim(end, peer);
	end_advance(end, IBV_QPS_RTS);
}

struct end *end_join(struct end *end, struct end *other)
{
	end_connect(end, other->own);
	end_connect(other, end->own);
	return other;
}

enum ibv_qp_state end_state(const struct end *end)
{
	return qp_query(end->qp, IBV_QP_STATE).qp_state;
}

struct end_pair pair_create(struct end_options options)
{
	struct end *near = end_create(options);

	options.adapter = 1;
	return (struct end_pair){ near, end_create(options) };
}

struct end_pair pair_connect(struct end_pair pair)
{
	end_join(pair.near, pair.far);
	return pair;
}
