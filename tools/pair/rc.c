/*
 * Reliable-connected QPs, through the classic verbs, addressed by GID or by LID as the port needs.
 */
#include "pair/endpoint.h"
#include "pair/must.h"
#include "util/bits.h"

enum {
	FIRST_PSN = 0xffff00, /* so that it soon wraps */
	ACK_TIMEOUT = 10,     /* 4 ms */
	RNR_TIMER = 8,        /* 0.16 ms */
	RETRIES = 7,          /* as rnr_retry, 7 means infinite */
	HOP_LIMIT = 64,
	/* MANA's ring of scatter lists holds this many lists of ENDPOINT_SGE_LIMIT entries. */
	MANA_READ_LIMIT = 42,
	ROCE_INLINE_BYTES = 256,
	HFI1_SEGMENT_BYTES = 256 << 10,
};

static struct ibv_device_attr query_device(const struct endpoint *endpoint)
{
	struct ibv_device_attr device;

	must_succeed(ibv_query_device(endpoint->context, &device), "ibv_query_device");
	return device;
}

static void create_with_inline_data(struct endpoint *endpoint, uint32_t inline_bytes)
{
	uint32_t device_sges = (uint32_t)query_device(endpoint).max_sge;
	uint32_t sges = MIN_OF(device_sges, ENDPOINT_SGE_LIMIT);
	uint32_t bytes = endpoint->port.max_msg_sz;
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RC,
		.send_cq = endpoint->cq,
		.recv_cq = endpoint->cq,
		.cap = { .max_send_wr = endpoint->depth,
			 .max_recv_wr = endpoint->depth,
			 .max_send_sge = sges,
			 .max_recv_sge = sges,
			 .max_inline_data = inline_bytes },
	};

	endpoint->limits = (struct qp_limits){
		.opcodes = SEND_OPCODES | WRITE_OPCODES | OPCODE_BIT(IBV_WR_RDMA_READ),
		.inline_opcodes = inline_bytes ? SEND_OPCODES | WRITE_OPCODES : 0,
		.inline_bytes = inline_bytes,
		.send_bytes = bytes,
		.rdma_bytes = bytes,
		.send_sges = sges,
		.receive_sges = sges,
		.rdma_sges = sges,
	};
	endpoint->qp = must_exist(ibv_create_qp(endpoint->pd, &attr), "ibv_create_qp");
}

static void create_rc(struct endpoint *endpoint)
{
	create_with_inline_data(endpoint, 0);
}

static void create_roce_rc(struct endpoint *endpoint)
{
	create_with_inline_data(endpoint, ROCE_INLINE_BYTES);
}

static void connect_with_mtu(struct endpoint *endpoint, enum ibv_mtu mtu)
{
	struct ibv_device_attr device = query_device(endpoint);
	struct ibv_qp_attr attr = {
		.port_num = ENDPOINT_PORT,
		.qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
		.ah_attr = { .is_global = endpoint->port.link_layer == IBV_LINK_LAYER_ETHERNET,
			     .grh = { .dgid = endpoint->peer.gid,
				      .sgid_index = endpoint_gid_index(endpoint),
				      .hop_limit = HOP_LIMIT },
			     .dlid = endpoint->peer.lid,
			     .port_num = ENDPOINT_PORT },
		.path_mtu = mtu,
		.dest_qp_num = endpoint->peer.qp_num,
		.rq_psn = FIRST_PSN ^ endpoint->salt,
		.sq_psn = FIRST_PSN ^ endpoint->salt,
		.max_dest_rd_atomic = (uint8_t)device.max_qp_rd_atom,
		.max_rd_atomic = (uint8_t)MIN_OF(device.max_qp_rd_atom, device.max_qp_init_rd_atom),
		.min_rnr_timer = RNR_TIMER,
		.timeout = ACK_TIMEOUT,
		.retry_cnt = RETRIES,
		.rnr_retry = RETRIES,
	};

	endpoint_enter(endpoint, IBV_QPS_INIT, &attr,
		       IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
	endpoint_enter(endpoint, IBV_QPS_RTR, &attr,
		       IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
			       IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
	endpoint_enter(endpoint, IBV_QPS_RTS, &attr,
		       IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			       IBV_QP_MAX_QP_RD_ATOMIC);
}

static void connect_with_active_mtu(struct endpoint *endpoint)
{
	connect_with_mtu(endpoint, endpoint->port.active_mtu);
}

static void connect_with_1024(struct endpoint *endpoint)
{
	connect_with_mtu(endpoint, IBV_MTU_1024);
}

static int post_rc(struct endpoint *endpoint, struct ibv_send_wr *chain)
{
	struct ibv_send_wr *refused;

	return ibv_post_send(endpoint->qp, chain, &refused);
}

#define RC_KIND                                                                                    \
	.waits_for_receives = true, .keeps_order = true, .read_completes_as = IBV_WC_RDMA_READ,    \
	.post = post_rc

const struct qp_kind roce_rc = {
	.name = "roce-rc",
	.model = "roce",
	.description = "RC",
	.receive_flags = IBV_WC_GRH,
	.create = create_roce_rc,
	.connect = connect_with_active_mtu,
	RC_KIND,
};

const struct qp_kind roce_rc_1024 = {
	.name = "roce-rc-1024",
	.model = "roce",
	.description = "RC with a path MTU of 1024",
	.receive_flags = IBV_WC_GRH,
	.create = create_roce_rc,
	.connect = connect_with_1024,
	RC_KIND,
};

const struct qp_kind mana_rc = {
	.name = "mana-rc",
	.model = "mana",
	.description = "RC",
	.read_limit = MANA_READ_LIMIT,
	.create = create_rc,
	.connect = connect_with_active_mtu,
	RC_KIND,
};

const struct qp_kind mana_rc_1024 = {
	.name = "mana-rc-1024",
	.model = "mana",
	.description = "RC with a path MTU of 1024",
	.read_limit = MANA_READ_LIMIT,
	.create = create_rc,
	.connect = connect_with_1024,
	RC_KIND,
};

const struct qp_kind hfi1_rc = {
	.name = "hfi1-rc",
	.model = "hfi1",
	.description = "RC",
	.segment_bytes = HFI1_SEGMENT_BYTES,
	.create = create_rc,
	.connect = connect_with_active_mtu,
	RC_KIND,
};

/* TID RDMA needs a larger MTU, so with this kind even large requests must use ordinary RC. */
const struct qp_kind hfi1_rc_1024 = {
	.name = "hfi1-rc-1024",
	.model = "hfi1",
	.description = "RC with a path MTU of 1024",
	.segment_bytes = HFI1_SEGMENT_BYTES,
	.create = create_rc,
	.connect = connect_with_1024,
	RC_KIND,
};
