#include "adapters/mana/support/end.h"

#include <dlfcn.h>
#include <endian.h>
#include <stdlib.h>

bool is_unhooked(void)
{
	return getenv("TEST_UNHOOKED");
}

static void close_context(void *context)
{
	assert_int_equal(ibv_close_device(context), 0);
}

struct ibv_context *context_open(const char *name)
{
	struct ibv_context *context = device_open(name ? name : "mana_0");
	struct ibv_context *(*stock_open)(struct ibv_device * device);
	void *library;

	if (!is_unhooked())
		return context;
	/* As a program that loads libibverbs itself does. */
	library = dlopen("libibverbs.so.1", RTLD_NOW | RTLD_NOLOAD);
	assert_non_null(library);
	*(void **)&stock_open = dlvsym(library, "ibv_open_device", "IBVERBS_1.1");
	context = stock_open(context->device);
	dlclose(library);
	assert_non_null(context);
	suite_defer(close_context, context);
	return context;
}

static struct ibv_cq *create_cq(const struct end *end)
{
	uint32_t depth = end->options.cq_depth ? end->options.cq_depth : 2 * end->options.depth;
	struct ibv_cq *cq = ibv_create_cq(end->context, (int)depth, NULL, end->channel, 0);

	assert_non_null(cq);
	return cq;
}

static void create_cqs(struct end *end)
{
	const struct end *beside = end->options.beside;

	if (beside && end->options.shares_cqs) {
		end->channel = beside->channel;
		end->send_cq = beside->send_cq;
		end->recv_cq = beside->recv_cq;
		return;
	}
	end->channel = end->options.has_channel ? ibv_create_comp_channel(end->context) : NULL;
	end->send_cq = create_cq(end);
	end->recv_cq = end->options.has_one_cq ? end->send_cq : create_cq(end);
}

static void create_qp(struct end *end)
{
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RC,
		.send_cq = end->send_cq,
		.recv_cq = end->recv_cq,
		.cap = { end->options.depth, end->options.depth, END_SGES, END_SGES, 0 },
		.sq_sig_all = end->options.signals_all,
	};

	end->qp = ibv_create_qp(end->pd, &attr);
	assert_non_null(end->qp);
	assert_int_equal(end_enter(end, end_attributes(end, &end->peer), IBV_QPS_INIT), 0);
}

struct ibv_mr *end_register(const struct end *end, size_t length, unsigned access)
{
	struct ibv_mr *mr = ibv_reg_mr(end->pd, end->memory, length, access);

	assert_non_null(mr);
	return mr;
}

struct end *end_open(struct end_options options)
{
	struct end *end = suite_alloc(sizeof(*end));
	const struct end *beside = options.beside;

	end->options = options;
	end->options.depth = options.depth ? options.depth : END_DEPTH;
	end->memory = beside ? beside->memory : suite_alloc(END_MEMORY);
	end->context = beside ? beside->context : context_open(options.device);
	end->pd = beside ? beside->pd : ibv_alloc_pd(end->context);
	assert_non_null(end->pd);
	end->mr = beside ? beside->mr : end_register(end, END_MEMORY, ALL_ACCESS);
	create_cqs(end);
	create_qp(end);
	end->address = (struct address){ .memory = (uintptr_t)end->memory,
					 .rkey = end->mr->rkey,
					 .qpn = end->qp->qp_num };
	assert_int_equal(ibv_query_gid(end->context, 1, options.gid_index, &end->address.gid), 0);
	return end;
}

struct ibv_qp_attr end_attributes(const struct end *end, const struct address *peer)
{
	return (struct ibv_qp_attr){
		.port_num = 1,
		.ah_attr = { .is_global = 1,
			     .grh = { .dgid = peer->gid, .sgid_index = end->options.gid_index },
			     .port_num = 1 },
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = peer->qpn,
		.rq_psn = END_PSN,
		.sq_psn = END_PSN,
		.max_dest_rd_atomic = 4,
		.max_rd_atomic = 4,
		.min_rnr_timer = 12,
		.timeout = end->options.timeout ? end->options.timeout : 14,
		.retry_cnt = 7,
		.rnr_retry = end->options.never_retries_rnr ? 0 : 7,
	};
}

int mask_for(enum ibv_qp_state state)
{
	static const int masks[IBV_QPS_ERR + 1] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		[IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC,
	};

	return IBV_QP_STATE | masks[state];
}

int end_enter(const struct end *end, struct ibv_qp_attr attr, enum ibv_qp_state state)
{
	attr.qp_state = state;
	return ibv_modify_qp(end->qp, &attr, mask_for(state));
}

void end_connect(struct end *end, const struct address *peer)
{
	end->peer = *peer;
	assert_int_equal(end_enter(end, end_attributes(end, peer), IBV_QPS_RTR), 0);
	assert_int_equal(end_enter(end, end_attributes(end, peer), IBV_QPS_RTS), 0);
}

struct end *end_join(struct end *end, struct end *other)
{
	end_connect(end, &other->address);
	end_connect(other, &end->address);
	return other;
}

void end_reset(struct end *end)
{
	assert_int_equal(qp_move(end->qp, IBV_QPS_RESET), 0);
	assert_int_equal(end_enter(end, end_attributes(end, &end->peer), IBV_QPS_INIT), 0);
}

static struct ibv_sge sge_of(const struct end *end, const struct request *request)
{
	return (struct ibv_sge){ (uintptr_t)end->memory + request->offset, request->length,
				 request->lkey ? request->lkey : end->mr->lkey };
}

int end_post(const struct end *end, enum ibv_wr_opcode opcode, struct request request)
{
	struct ibv_sge sge = sge_of(end, &request);
	struct ibv_send_wr wr = {
		.wr_id = request.id,
		.sg_list = &sge,
		.num_sge = !request.has_no_sge,
		.opcode = opcode,
		.send_flags = request.flags | (request.is_unsignaled ? 0 : IBV_SEND_SIGNALED),
		.imm_data = htobe32(request.immediate),
		.wr.rdma = { end->peer.memory + request.remote_offset,
			     request.rkey ? request.rkey : end->peer.rkey },
	};
	struct ibv_send_wr *refused;

	return ibv_post_send(end->qp, &wr, &refused);
}

int end_receive(const struct end *end, struct request request)
{
	struct ibv_sge sge = sge_of(end, &request);
	struct ibv_recv_wr wr = { .wr_id = request.id,
				  .sg_list = &sge,
				  .num_sge = !request.has_no_sge };
	struct ibv_recv_wr *refused;

	return ibv_post_recv(end->qp, &wr, &refused);
}

void assert_next_fails(struct ibv_cq *cq, uint64_t id, enum ibv_wc_status status,
		       uint32_t vendor_error)
{
	struct ibv_wc wc = cq_next(cq);

	assert_int_equal(wc.vendor_err, vendor_error);
	assert_int_equal(wc.status, status);
	assert_int_equal(wc.wr_id, id);
}

void assert_delivers(const struct end *from, const struct end *to)
{
	enum {
		LENGTH = 3 * END_MTU + 1,
		SINK = END_MEMORY - LENGTH,
	};
	static uint64_t seed;

	pattern_fill(from->memory, LENGTH, ++seed);
	RECEIVE(to, .id = seed, .offset = SINK, .length = LENGTH);
	POST(from, IBV_WR_SEND, .id = seed, .length = LENGTH);
	assert_int_equal(cq_next_success(to->recv_cq).wr_id, seed);
	assert_int_equal(cq_next_success(from->send_cq).wr_id, seed);
	assert_pattern(to->memory + SINK, LENGTH, seed);
}
