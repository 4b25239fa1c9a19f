/*
 * EFA's kinds of QP. SRD is posted through ibv_wr_*, the only way to RDMA, and UD through
 * ibv_post_send(). No verb here is newer than rdma-core 44; newer features are asked for only when
 * the provider reports them.
 */
#include <infiniband/efadv.h>

#include "pair/endpoint.h"
#include "pair/must.h"
#include "util/bits.h"

enum {
	QKEY = 0x5eed,
	GRH_BYTES = 40,
};

static uint32_t qkey_of(const struct endpoint *endpoint)
{
	return QKEY ^ endpoint->salt;
}

/* Sets the limits that SRD and UD share, and returns the device's attributes. */
static struct efadv_device_attr learn_send_limits(struct endpoint *endpoint, bool wide)
{
	struct efadv_device_attr efa;

	must_succeed(efadv_query_device(endpoint->context, &efa, sizeof(efa)),
		     "efadv_query_device");
	endpoint->limits = (struct qp_limits){
		.opcodes = SEND_OPCODES,
		.inline_opcodes = SEND_OPCODES,
		.send_bytes = endpoint->port.max_msg_sz,
		.inline_bytes = MAX_OF(efa.inline_buf_size, wide ? efa.inline_buf_size_ex : 0),
		.send_sges = efa.max_sq_sge,
		.receive_sges = efa.max_rq_sge,
	};
	return efa;
}

static struct ibv_qp_init_attr_ex init_attr(const struct endpoint *endpoint, enum ibv_qp_type type)
{
	return (struct ibv_qp_init_attr_ex){
		.qp_type = type,
		.send_cq = endpoint->cq,
		.recv_cq = endpoint->cq,
		.cap = { .max_send_wr = endpoint->depth,
			 .max_recv_wr = endpoint->depth,
			 .max_send_sge = endpoint->limits.send_sges,
			 .max_recv_sge = endpoint->limits.receive_sges,
			 .max_inline_data = endpoint->limits.inline_bytes },
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = endpoint->pd,
	};
}

static void create_srd_of_width(struct endpoint *endpoint, bool wide)
{
	struct efadv_device_attr efa = learn_send_limits(endpoint, wide);
	struct ibv_qp_init_attr_ex attr = init_attr(endpoint, IBV_QPT_DRIVER);
	struct efadv_qp_init_attr efa_attr = { .driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD };
	struct qp_limits *limits = &endpoint->limits;

	limits->rdma_bytes = efa.max_rdma_size;
	limits->rdma_sges = 1;
	attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	attr.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
	if (efa.device_caps & EFADV_DEVICE_ATTR_CAPS_RDMA_READ) {
		limits->opcodes |= OPCODE_BIT(IBV_WR_RDMA_READ);
		attr.send_ops_flags |= IBV_QP_EX_WITH_RDMA_READ;
	}
	if (efa.device_caps & EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE) {
		limits->opcodes |= WRITE_OPCODES;
		attr.send_ops_flags |=
			IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
		if (limits->inline_bytes > efa.inline_buf_size) {
			limits->inline_opcodes |= WRITE_OPCODES;
			efa_attr.flags = EFADV_QP_FLAGS_INLINE_WRITE;
		}
	}
	endpoint->qp = must_exist(
		efadv_create_qp_ex(endpoint->context, &attr, &efa_attr, sizeof(efa_attr)),
		"efadv_create_qp_ex");
}

static void create_srd(struct endpoint *endpoint)
{
	create_srd_of_width(endpoint, false);
}

static void create_wide_srd(struct endpoint *endpoint)
{
	create_srd_of_width(endpoint, true);
}

static void create_ud(struct endpoint *endpoint)
{
	learn_send_limits(endpoint, true);
	endpoint->limits.send_bytes = UINT32_C(128) << endpoint->port.active_mtu;

	struct ibv_qp_init_attr_ex attr = init_attr(endpoint, IBV_QPT_UD);
	endpoint->qp = must_exist(ibv_create_qp_ex(endpoint->context, &attr), "ibv_create_qp_ex");
}

static void connect_by_handle(struct endpoint *endpoint)
{
	struct ibv_ah_attr route = {
		.is_global = 1,
		.grh.dgid = endpoint->peer.gid,
		.port_num = ENDPOINT_PORT,
	};
	struct ibv_qp_attr attr = { .port_num = ENDPOINT_PORT, .qkey = qkey_of(endpoint) };
	struct efadv_ah_attr handle;

	endpoint_enter(endpoint, IBV_QPS_INIT, &attr,
		       IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
	endpoint_enter(endpoint, IBV_QPS_RTR, &attr, 0);
	endpoint_enter(endpoint, IBV_QPS_RTS, &attr, IBV_QP_SQ_PSN);

	endpoint->ah = must_exist(ibv_create_ah(endpoint->pd, &route), "ibv_create_ah");
	must_succeed(efadv_query_ah(endpoint->ah, &handle, sizeof(handle)), "efadv_query_ah");
	/*
	 * EFA has no LIDs: a completion's slid is the number of the receiver's AH for the sender.
	 */
	endpoint->peer.lid = handle.ahn;
}

static void build_operation(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	switch (wr->opcode) {
	case IBV_WR_SEND_WITH_IMM:
		ibv_wr_send_imm(qp, wr->imm_data);
		break;
	case IBV_WR_RDMA_READ:
		ibv_wr_rdma_read(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
		break;
	case IBV_WR_RDMA_WRITE:
		ibv_wr_rdma_write(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
		break;
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		ibv_wr_rdma_write_imm(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr, wr->imm_data);
		break;
	default:
		ibv_wr_send(qp);
	}
}

static void build_inline_data(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	struct ibv_data_buf buffers[ENDPOINT_SGE_LIMIT];

	for (int i = 0; i < wr->num_sge; i++)
		buffers[i] = (struct ibv_data_buf){ pointer_from(wr->sg_list[i].addr),
						    wr->sg_list[i].length };
	if (wr->num_sge == 1)
		ibv_wr_set_inline_data(qp, buffers->addr, buffers->length);
	else
		ibv_wr_set_inline_data_list(qp, wr->num_sge, buffers);
}

static int post_srd(struct endpoint *endpoint, struct ibv_send_wr *chain)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(endpoint->qp);

	ibv_wr_start(qp);
	for (const struct ibv_send_wr *wr = chain; wr; wr = wr->next) {
		const struct ibv_sge *sges = wr->sg_list;

		qp->wr_id = wr->wr_id;
		qp->wr_flags = wr->send_flags & ~IBV_SEND_INLINE;
		build_operation(qp, wr);
		if (wr->send_flags & IBV_SEND_INLINE)
			build_inline_data(qp, wr);
		else if (wr->num_sge == 1)
			ibv_wr_set_sge(qp, sges->lkey, sges->addr, sges->length);
		else
			ibv_wr_set_sge_list(qp, wr->num_sge, sges);
		ibv_wr_set_ud_addr(qp, endpoint->ah, endpoint->peer.qp_num, qkey_of(endpoint));
	}
	return ibv_wr_complete(qp);
}

static int post_ud(struct endpoint *endpoint, struct ibv_send_wr *chain)
{
	struct ibv_send_wr *refused;

	for (struct ibv_send_wr *wr = chain; wr; wr = wr->next) {
		wr->wr.ud.ah = endpoint->ah;
		wr->wr.ud.remote_qpn = endpoint->peer.qp_num;
		wr->wr.ud.remote_qkey = qkey_of(endpoint);
	}
	return ibv_post_send(endpoint->qp, chain, &refused);
}

/* EFA's providers report a finished read as a send. */
#define SRD_KIND                                                                                   \
	.model = "efa", .waits_for_receives = true, .names_sender = true,                          \
	.read_completes_as = IBV_WC_SEND, .connect = connect_by_handle, .post = post_srd

const struct qp_kind efa_srd = {
	.name = "srd",
	.description = "SRD with 64-byte WQEs",
	.create = create_srd,
	SRD_KIND,
};

const struct qp_kind efa_srd_wide = {
	.name = "srd-wide",
	.description = "SRD",
	.create = create_wide_srd,
	SRD_KIND,
};

const struct qp_kind efa_ud = {
	.name = "ud",
	.model = "efa",
	.description = "UD",
	.names_sender = true,
	.receive_prefix = GRH_BYTES,
	.create = create_ud,
	.connect = connect_by_handle,
	.post = post_ud,
};
