#include "adapters/hfi1/support/endpoint.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static void close_context(void *context)
{
	assert_int_equal(ibv_close_device(context), 0);
}

static struct ibv_context *open_unhooked(unsigned index)
{
	void *library = dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD);
	__typeof__(&ibv_open_device) stock = dlvsym(library, "ibv_open_device", "IBVERBS_1.1");
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;

	for (size_t i = 0; devices[i]; i++)
		if (strtoul(devices[i]->name + strlen("hfi1_"), NULL, 10) == index)
			context = stock(devices[i]);
	ibv_free_device_list(devices);
	dlclose(library);
	if (!context || is_hook(context->ops.poll_cq))
		fail_msg("cannot open adapter %u without the hooks", index);
	suite_defer(close_context, context);
	return context;
}

struct ibv_context *adapter_open(unsigned index)
{
	char name[16];

	(void)snprintf(name, sizeof(name), "hfi1_%u", index);
	return getenv("TEST_UNHOOKED") ? open_unhooked(index) : device_open(name);
}

static void unmap_memory(void *memory)
{
	munmap(memory, MEMORY_SIZE);
}

static void make_domain(struct endpoint *endpoint, unsigned adapter)
{
	endpoint->memory =
		mmap(NULL, MEMORY_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert_ptr_not_equal(endpoint->memory, MAP_FAILED);
	/* Before the context, so that the memory outlasts any traffic. */
	suite_defer(unmap_memory, endpoint->memory);
	endpoint->context = adapter_open(adapter);
	endpoint->pd = ibv_alloc_pd(endpoint->context);
	assert_non_null(endpoint->pd);
	endpoint->mr = ibv_reg_mr(endpoint->pd, endpoint->memory, MEMORY_SIZE, ALL_ACCESS);
	assert_non_null(endpoint->mr);
}

static void make_queues(struct endpoint *endpoint, const struct endpoint_options *options)
{
	uint32_t depth = options->depth ? options->depth : DEPTH;
	int cq_depth = options->cq_depth ? options->cq_depth : 2 * (int)depth;
	struct ibv_qp_init_attr attr = {
		.send_cq = ibv_create_cq(endpoint->context, cq_depth, NULL, options->channel, 0),
		.recv_cq = ibv_create_cq(endpoint->context, cq_depth, NULL, options->channel, 0),
		.srq = options->srq,
		.cap = { depth, depth, SGES, SGES, 0 },
		.qp_type = options->type ? options->type : IBV_QPT_RC,
	};

	assert_true(attr.send_cq && attr.recv_cq);
	endpoint->send_cq = attr.send_cq;
	endpoint->recv_cq = attr.recv_cq;
	endpoint->qp = ibv_create_qp(endpoint->pd, &attr);
	assert_non_null(endpoint->qp);
}

struct endpoint *endpoint_create(struct endpoint_options options)
{
	struct endpoint *endpoint = suite_alloc(sizeof(*endpoint));
	struct ibv_port_attr port;

	if (options.beside)
		*endpoint = *options.beside;
	else
		make_domain(endpoint, options.adapter);
	make_queues(endpoint, &options);
	assert_int_equal(ibv_query_port(endpoint->context, 1, &port), 0);
	endpoint->own = (struct address){ port.lid, endpoint->qp->qp_num, endpoint->mr->rkey,
					  (uintptr_t)endpoint->memory };
	endpoint->attr = (struct ibv_qp_attr){
		.path_mtu = IBV_MTU_4096,
		.qkey = QKEY,
		.qp_access_flags = ALL_ACCESS,
		.ah_attr.port_num = 1,
		.max_rd_atomic = 16,
		.max_dest_rd_atomic = 16,
		.min_rnr_timer = 1,
		.port_num = 1,
		.timeout = 10,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};
	return endpoint;
}

static int required_attributes(enum ibv_qp_type type, enum ibv_qp_state state)
{
	enum {
		PEER = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
		RESPONDER = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		REQUESTER = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			    IBV_QP_MAX_QP_RD_ATOMIC,
	};

	if (state == IBV_QPS_INIT)
		return IBV_QP_PKEY_INDEX | IBV_QP_PORT |
		       (type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
	if (state == IBV_QPS_RTR)
		return (type == IBV_QPT_UD ? 0 : PEER) | (type == IBV_QPT_RC ? RESPONDER : 0);
	return IBV_QP_SQ_PSN | (type == IBV_QPT_RC ? REQUESTER : 0);
}

int endpoint_step(struct endpoint *endpoint, enum ibv_qp_state state)
{
	endpoint->attr.qp_state = state;
	return ibv_modify_qp(endpoint->qp, &endpoint->attr,
			     IBV_QP_STATE | required_attributes(endpoint->qp->qp_type, state));
}

void endpoint_aim(struct endpoint *endpoint, struct address peer, enum ibv_qp_state state)
{
	endpoint->peer = peer;
	endpoint->attr.ah_attr.dlid = peer.lid;
	endpoint->attr.dest_qp_num = peer.qpn;
	if (endpoint->qp->qp_type == IBV_QPT_UD) {
		endpoint->ah = ibv_create_ah(endpoint->pd, &endpoint->attr.ah_attr);
		assert_non_null(endpoint->ah);
	}
	for (enum ibv_qp_state next = IBV_QPS_INIT; next <= state; next++)
		assert_int_equal(endpoint_step(endpoint, next), 0);
}

void endpoints_connect(struct endpoint *one, struct endpoint *other)
{
	endpoint_aim(one, other->own, IBV_QPS_RTS);
	endpoint_aim(other, one->own, IBV_QPS_RTS);
}

struct pair pair_create(enum ibv_qp_type type)
{
	struct endpoint *near = ENDPOINT(.type = type);

	return (struct pair){ near, ENDPOINT(.type = type, .adapter = 1) };
}

struct pair pair_connected(enum ibv_qp_type type)
{
	struct pair pair = pair_create(type);

	endpoints_connect(pair.near, pair.far);
	return pair;
}

enum ibv_qp_state endpoint_state(const struct endpoint *endpoint)
{
	return qp_query(endpoint->qp, IBV_QP_STATE).qp_state;
}

void *expect_event(struct ibv_context *context, enum ibv_event_type type)
{
	struct ibv_async_event event;

	assert_true(becomes_readable(context->async_fd, WAIT_LIMIT_MS));
	assert_int_equal(ibv_get_async_event(context, &event), 0);
	ibv_ack_async_event(&event);
	assert_int_equal(event.event_type, type);
	return event.element.qp;
}

void assert_no_event(struct ibv_context *context)
{
	assert_false(becomes_readable(context->async_fd, QUIET_MS));
}

/* The kernel merges neighbouring rings, so /proc/self/maps cannot tell where one starts. */
static _Thread_local void *newest_mappings[64];

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	void *start = pointer_from(syscall(SYS_mmap, address, size, protection, flags, fd, offset));

	if ((size_t)fd < ARRAY_SIZE(newest_mappings))
		newest_mappings[fd] = start;
	return start;
}

void *mmap64(void *address, size_t size, int protection, int flags, int fd, off64_t offset)
	__attribute__((alias("mmap")));

struct hfi1_ring *newest_ring(const struct ibv_context *context)
{
	assert_in_range(context->cmd_fd, 0, ARRAY_SIZE(newest_mappings) - 1);
	assert_non_null(newest_mappings[context->cmd_fd]);
	return newest_mappings[context->cmd_fd];
}
