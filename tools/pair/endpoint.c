/* The verbs that are the same for every kind of QP. */
#include "pair/endpoint.h"

#include <inttypes.h>
#include <sched.h>
#include <sys/mman.h>

#include "pair/must.h"
#include "util/bits.h"
#include "util/clock.h"

enum {
	POLLS_PER_CHECK = 4096,
	SILENCE_LIMIT_S = 30,
};

struct ibv_context *endpoint_open_device(const struct qp_kind *kind)
{
	const char *model = kind->model;
	struct ibv_device **devices = ibv_get_device_list(NULL);
	size_t length = strlen(model);

	for (struct ibv_device **device = devices; device && *device; device++) {
		const char *name = ibv_get_device_name(*device);

		if (strncmp(name, model, length) != 0 || name[length] != '_')
			continue;
		struct ibv_context *context = must_exist(ibv_open_device(*device), name);
		ibv_free_device_list(devices);
		return context;
	}
	errx(EXIT_FAILURE, "no %s device; run this under `verbsim run --device %s`", model, model);
}

static void register_memory(struct endpoint *endpoint, size_t bytes)
{
	unsigned access = IBV_ACCESS_LOCAL_WRITE;

	if (qp_limits_allow(&endpoint->limits, IBV_WR_RDMA_READ, false))
		access |= IBV_ACCESS_REMOTE_READ;
	if (qp_limits_allow(&endpoint->limits, IBV_WR_RDMA_WRITE, false))
		access |= IBV_ACCESS_REMOTE_WRITE;
	endpoint->memory =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (endpoint->memory == MAP_FAILED)
		err(EXIT_FAILURE, "cannot map %zu bytes", bytes);
	endpoint->mr =
		must_exist(ibv_reg_mr(endpoint->pd, endpoint->memory, bytes, access), "ibv_reg_mr");
}

void endpoint_create_objects(struct endpoint *endpoint, struct ibv_comp_channel *channel)
{
	struct ibv_context *context = endpoint->context;

	must_succeed(ibv_query_port(context, ENDPOINT_PORT, &endpoint->port), "ibv_query_port");
	endpoint->pd = must_exist(ibv_alloc_pd(context), "ibv_alloc_pd");
	endpoint->cq =
		must_exist(ibv_create_cq(context, 2 * (int)endpoint->depth, NULL, channel, 0),
			   "ibv_create_cq");
	endpoint->kind->create(endpoint);
	register_memory(endpoint, endpoint->memory_bytes);
}

void endpoint_open_on(struct endpoint *endpoint, struct ibv_context *context,
		      const struct qp_kind *kind, uint32_t depth, size_t memory_bytes)
{
	*endpoint = (struct endpoint){
		.kind = kind, .depth = depth, .context = context, .memory_bytes = memory_bytes
	};
	endpoint_create_objects(endpoint, NULL);
}

void endpoint_open(struct endpoint *endpoint, const struct qp_kind *kind, uint32_t depth,
		   size_t memory_bytes)
{
	endpoint_open_on(endpoint, endpoint_open_device(kind), kind, depth, memory_bytes);
}

static void swap_with_peer(const struct endpoint *endpoint, const void *mine, void *theirs,
			   size_t size)
{
	if (endpoint->pair)
		pair_swap(endpoint->pair, mine, theirs, size);
	else
		memcpy(theirs, mine, size);
}

static uint32_t fewest_sges(uint32_t mine, uint32_t theirs)
{
	uint32_t fewest = MIN_OF(mine, theirs);

	return MIN_OF(fewest, ENDPOINT_SGE_LIMIT);
}

/* The ends may run on different providers or profiles. */
static void agree_on_limits(struct endpoint *endpoint)
{
	struct qp_limits mine = endpoint->limits;
	struct qp_limits theirs;

	swap_with_peer(endpoint, &mine, &theirs, sizeof(mine));
	endpoint->limits = (struct qp_limits){
		.opcodes = mine.opcodes & theirs.opcodes,
		.inline_opcodes = mine.inline_opcodes & theirs.inline_opcodes,
		.send_bytes = MIN_OF(mine.send_bytes, theirs.send_bytes),
		.rdma_bytes = MIN_OF(mine.rdma_bytes, theirs.rdma_bytes),
		.inline_bytes = MIN_OF(mine.inline_bytes, theirs.inline_bytes),
		.send_sges = fewest_sges(mine.send_sges, theirs.send_sges),
		.receive_sges = fewest_sges(mine.receive_sges, theirs.receive_sges),
		.rdma_sges = fewest_sges(mine.rdma_sges, theirs.rdma_sges),
	};
}

struct endpoint_address endpoint_address_of(const struct endpoint *endpoint)
{
	struct endpoint_address self = {
		.memory = (uintptr_t)endpoint->memory,
		.rkey = endpoint->mr->rkey,
		.qp_num = endpoint->qp->qp_num,
		.lid = endpoint->port.lid,
	};

	if (ibv_query_gid(endpoint->context, ENDPOINT_PORT, endpoint_gid_index(endpoint),
			  &self.gid))
		err(EXIT_FAILURE, "ibv_query_gid");
	return self;
}

void endpoint_connect(struct endpoint *endpoint, const struct pair *pair)
{
	struct endpoint_address self = endpoint_address_of(endpoint);

	endpoint->pair = pair;
	swap_with_peer(endpoint, &self, &endpoint->peer, sizeof(self));
	endpoint->kind->connect(endpoint);
	/* This exchange comes last, so that it also tells the peer that this end is ready. */
	agree_on_limits(endpoint);
}

void endpoint_join(struct endpoint *one, struct endpoint *other)
{
	one->peer = endpoint_address_of(other);
	other->peer = endpoint_address_of(one);
	one->kind->connect(one);
	other->kind->connect(other);
}

void endpoint_destroy_objects(struct endpoint *endpoint)
{
	if (endpoint->qp)
		must_succeed(ibv_destroy_qp(endpoint->qp), "ibv_destroy_qp");
	if (endpoint->ah)
		must_succeed(ibv_destroy_ah(endpoint->ah), "ibv_destroy_ah");
	if (endpoint->mr)
		must_succeed(ibv_dereg_mr(endpoint->mr), "ibv_dereg_mr");
	must_succeed(ibv_destroy_cq(endpoint->cq), "ibv_destroy_cq");
	must_succeed(ibv_dealloc_pd(endpoint->pd), "ibv_dealloc_pd");
	munmap(endpoint->memory, endpoint->memory_bytes);
}

void endpoint_close(struct endpoint *endpoint)
{
	if (endpoint->pair)
		pair_sync(endpoint->pair);
	endpoint_destroy_objects(endpoint);
	if (ibv_close_device(endpoint->context))
		err(EXIT_FAILURE, "ibv_close_device");
}

void endpoint_enter(struct endpoint *endpoint, enum ibv_qp_state state, struct ibv_qp_attr *attr,
		    int mask)
{
	attr->qp_state = state;
	must_succeed(ibv_modify_qp(endpoint->qp, attr, IBV_QP_STATE | mask), "ibv_modify_qp");
}

int endpoint_try_post(struct endpoint *endpoint, struct ibv_send_wr *chain)
{
	for (struct ibv_send_wr *wr = chain; wr; wr = wr->next) {
		wr->send_flags |= IBV_SEND_SIGNALED;
		wr->wr.rdma.remote_addr += endpoint->peer.memory;
		wr->wr.rdma.rkey = endpoint->peer.rkey;
	}
	return endpoint->kind->post(endpoint, chain);
}

void endpoint_post(struct endpoint *endpoint, struct ibv_send_wr *chain)
{
	must_succeed(endpoint_try_post(endpoint, chain), "posting a request");
}

int endpoint_try_post_receive(struct endpoint *endpoint, uint64_t id, struct ibv_sge *sges,
			      int count)
{
	struct ibv_recv_wr wr = { .wr_id = id, .sg_list = sges, .num_sge = count };
	struct ibv_recv_wr *refused;

	return ibv_post_recv(endpoint->qp, &wr, &refused);
}

void endpoint_post_receive(struct endpoint *endpoint, uint64_t id, struct ibv_sge *sges, int count)
{
	must_succeed(endpoint_try_post_receive(endpoint, id, sges, count), "ibv_post_recv");
}

int endpoint_poll(struct endpoint *endpoint, struct ibv_wc *completions, int limit)
{
	int count = ibv_poll_cq(endpoint->cq, limit, completions);

	if (count < 0)
		errx(EXIT_FAILURE, "ibv_poll_cq returned %d", count);
	for (const struct ibv_wc *wc = completions; wc < completions + count; wc++)
		if (wc->status != IBV_WC_SUCCESS)
			errx(EXIT_FAILURE, "request %#" PRIx64 " failed: %s (vendor error %u)",
			     wc->wr_id, ibv_wc_status_str(wc->status), wc->vendor_err);
	return count;
}

static void check_worth_waiting(const struct endpoint *endpoint, uint64_t *deadline_ns)
{
	uint64_t now_ns = clock_now_ns();

	if (*deadline_ns == NEVER_NS)
		*deadline_ns = now_ns + SILENCE_LIMIT_S * NS_PER_S;
	if (now_ns > *deadline_ns)
		errx(EXIT_FAILURE, "no completion for %d s", SILENCE_LIMIT_S);
	if (endpoint->pair && pair_is_broken(endpoint->pair))
		errx(EXIT_FAILURE, "the other process has gone");
}

int endpoint_wait(struct endpoint *endpoint, struct ibv_wc *completions, int limit)
{
	bool shares_core = endpoint->pair && endpoint->pair->shares_core;
	uint64_t deadline_ns = NEVER_NS;

	for (unsigned polls = 1;; polls++) {
		int count = endpoint_poll(endpoint, completions, limit);

		if (count)
			return count;
		if (polls % POLLS_PER_CHECK == 0)
			check_worth_waiting(endpoint, &deadline_ns);
		if (shares_core)
			sched_yield();
	}
}
