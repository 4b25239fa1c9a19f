#include "stress/lifecycle/objects.h"

#include <infiniband/efadv.h>
#include <poll.h>
#include <unistd.h>

#include "pair/must.h"
#include "pair/pattern.h"
#include "support/qp_mask.h"
#include "util/bits.h"

enum {
	ACK_TIMEOUT = 14, /* 67 ms */
	RETRIES = 7,
	EVENT_WAIT_LIMIT_MS = 30000,
	READ_AND_WRITE = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
};

static int free_device_list(struct ibv_device **devices)
{
	ibv_free_device_list(devices);
	return 0;
}

void open_both(struct ibv_context *contexts[2])
{
	int count = 0;
	struct ibv_device **devices = MAKE(ibv_get_device_list(&count), free_device_list);

	if (count != 2)
		errx(EXIT_FAILURE, "the list has %d devices, not 2", count);
	for (int i = 0; i < count; i++)
		contexts[i] = MAKE(ibv_open_device(devices[i]), ibv_close_device);
}

static unsigned access_of(const struct endpoint *end)
{
	return READ_AND_WRITE |
	       (traits_of(end->kind->model)->features & HAS_ATOMICS ? IBV_ACCESS_REMOTE_ATOMIC : 0);
}

void end_register(struct endpoint *end, size_t bytes)
{
	size_t page = (size_t)getpagesize();

	/* TID RDMA takes only whole pages. */
	end->memory = pointer_from(align_up((uintptr_t)scope_alloc(bytes + page), page));
	end->mr = MAKE(ibv_reg_mr(end->pd, end->memory, bytes, access_of(end)), ibv_dereg_mr);
}

void end_open(struct endpoint *end, struct ibv_context *context, const char *model, uint32_t depth,
	      size_t bytes)
{
	struct ibv_comp_channel *channel =
		MAKE(ibv_create_comp_channel(context), ibv_destroy_comp_channel);

	*end = (struct endpoint){ .kind = qp_kind_find(model), .depth = depth, .context = context };
	DO(ibv_query_port(context, ENDPOINT_PORT, &end->port));
	end->pd = MAKE(ibv_alloc_pd(context), ibv_dealloc_pd);
	end->cq = MAKE(ibv_create_cq(context, 16 * (int)depth, NULL, channel, 0), ibv_destroy_cq);
	end_register(end, bytes);
}

struct ibv_qp_init_attr end_qp_attr(const struct endpoint *end, enum ibv_qp_type type,
				    struct ibv_srq *srq)
{
	return (struct ibv_qp_init_attr){ .qp_type = type,
					  .send_cq = end->cq,
					  .recv_cq = end->cq,
					  .srq = srq,
					  .cap = { end->depth, end->depth, 1, 1, 0 } };
}

void end_create_qp(struct endpoint *end, enum ibv_qp_type type, struct ibv_srq *srq)
{
	struct ibv_qp_init_attr attr = end_qp_attr(end, type, srq);
	struct efadv_qp_init_attr srd = { .driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD };
	struct ibv_qp_init_attr_ex extended = {
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = end->pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM |
				  IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_RDMA_WRITE,
	};

	memcpy(&extended, &attr, offsetof(struct ibv_qp_init_attr_ex, comp_mask));
	if (type == IBV_QPT_DRIVER)
		end->qp = MAKE(efadv_create_qp_ex(end->context, &extended, &srd, sizeof(srd)),
			       ibv_destroy_qp);
	else
		end->qp = MAKE(ibv_create_qp(end->pd, &attr), ibv_destroy_qp);
}

struct ibv_srq *end_create_srq(const struct endpoint *end)
{
	struct ibv_srq_init_attr attr = { .attr = { .max_wr = end->depth, .max_sge = 1 } };

	return MAKE(ibv_create_srq(end->pd, &attr), ibv_destroy_srq);
}

static void enter_states(struct ibv_qp *qp, struct ibv_qp_attr *attr)
{
	for (attr->qp_state = IBV_QPS_INIT; attr->qp_state <= IBV_QPS_RTS; attr->qp_state++)
		DO(ibv_modify_qp(qp, attr, qp_required_mask(qp->qp_type, attr->qp_state)));
}

void end_aim(struct endpoint *end, const struct endpoint *peer)
{
	struct ibv_qp_attr attr = {
		.port_num = ENDPOINT_PORT,
		.qkey = QKEY,
		.qp_access_flags = access_of(end),
		.ah_attr = { .is_global = end->port.link_layer != IBV_LINK_LAYER_INFINIBAND,
			     .grh.hop_limit = 1,
			     .dlid = peer->port.lid,
			     .port_num = ENDPOINT_PORT },
		.path_mtu = end->port.active_mtu,
		.dest_qp_num = peer->qp->qp_num,
		.max_dest_rd_atomic = 1,
		.max_rd_atomic = 1,
		.min_rnr_timer = 1,
		.timeout = ACK_TIMEOUT,
		.retry_cnt = RETRIES,
		.rnr_retry = RETRIES,
	};

	end->peer = (struct endpoint_address){ .memory = (uintptr_t)peer->memory,
					       .rkey = peer->mr->rkey,
					       .qp_num = peer->qp->qp_num };
	DO_ERRNO(ibv_query_gid(peer->context, ENDPOINT_PORT, 0, &attr.ah_attr.grh.dgid));
	enter_states(end->qp, &attr);
	if (end->qp->qp_type != IBV_QPT_RC)
		end->ah = MAKE(ibv_create_ah(end->pd, &attr.ah_attr), ibv_destroy_ah);
}

void end_post(struct endpoint *end, struct ibv_send_wr wr, size_t offset, uint32_t length)
{
	struct ibv_sge sge = endpoint_sge(end, offset, length);

	wr.sg_list = &sge;
	wr.num_sge = 1;
	wr.send_flags = IBV_SEND_SIGNALED;
	if (end->qp->qp_type == IBV_QPT_UD) {
		wr.wr.ud.ah = end->ah;
		wr.wr.ud.remote_qpn = end->peer.qp_num;
		wr.wr.ud.remote_qkey = QKEY;
	} else if (wr.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr.wr.atomic.remote_addr = end->peer.memory + offset;
		wr.wr.atomic.rkey = end->peer.rkey;
	} else {
		wr.wr.rdma.remote_addr = end->peer.memory + offset;
		wr.wr.rdma.rkey = end->peer.rkey;
	}
	DO(end->kind->post(end, &wr));
}

void end_post_receive(struct endpoint *end, uint64_t id, size_t offset, uint32_t length)
{
	struct ibv_sge sge = endpoint_sge(end, offset, length);
	struct ibv_recv_wr wr = { .wr_id = id, .sg_list = &sge, .num_sge = 1 };
	struct ibv_recv_wr *refused;

	if (end->qp->srq)
		DO(ibv_post_srq_recv(end->qp->srq, &wr, &refused));
	else
		DO(ibv_post_recv(end->qp, &wr, &refused));
}

bool cq_await_event(struct ibv_cq *cq, int timeout_ms)
{
	struct pollfd channel = { .fd = cq->channel->fd, .events = POLLIN };
	struct ibv_cq *named;
	void *context;

	if (poll(&channel, 1, timeout_ms) != 1)
		return false;
	DO_ERRNO(ibv_get_cq_event(cq->channel, &named, &context));
	if (named != cq)
		errx(EXIT_FAILURE, "an event names the wrong CQ");
	ibv_ack_cq_events(cq, 1);
	return true;
}

struct ibv_wc cq_take(struct ibv_cq *cq, bool sleeps)
{
	uint64_t deadline_ns = scope_deadline_ns();
	struct ibv_wc wc;

	for (;;) {
		int count;

		if (sleeps)
			DO(ibv_req_notify_cq(cq, 0));
		count = ibv_poll_cq(cq, 1, &wc);
		if (count < 0)
			errx(EXIT_FAILURE, "ibv_poll_cq returned %d", count);
		if (count)
			break;
		if (sleeps && !cq_await_event(cq, EVENT_WAIT_LIMIT_MS))
			errx(EXIT_FAILURE, "an armed CQ raised no event");
		scope_check_deadline(deadline_ns, "a completion");
	}
	if (wc.status != IBV_WC_SUCCESS)
		scope_abandon("a request", ibv_wc_status_str(wc.status));
	return wc;
}

void expect_pattern(const uint8_t *bytes, size_t length, uint64_t seed)
{
	size_t matched = pattern_match(bytes, length, seed);

	if (matched != length)
		errx(EXIT_FAILURE, "byte %zu of %zu is wrong", matched, length);
}
