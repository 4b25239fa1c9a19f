/* Requests that are malformed, or that the target is not ready for. */
#include <dlfcn.h>
#include <infiniband/efadv.h>

#include "nic/efa/rings.h"
#include "rig.h"

enum {
	SGE_ROOM = 64,
	UNKNOWN_OPCODE = 7,
};

/* MANA's providers pass on more SGEs than the adapter takes. */
static void many_sges(struct rig *rig)
{
	struct ibv_sge sges[SGE_ROOM];
	struct ibv_send_wr wr = rig_request(rig, IBV_WR_RDMA_WRITE, sges);
	struct ibv_device_attr device;

	must_succeed(ibv_query_device(rig->sender.context, &device), "ibv_query_device");
	for (size_t i = 0; i < SGE_ROOM; i++)
		sges[i] = sge_in(rig->sender.mr, i, 1);
	wr.num_sge = rig->is_buggy ? SGE_ROOM : device.max_sge;
	rig_connect(rig);
	rig_attempt(rig, wr);
}

static uint32_t qkey_of(const struct endpoint *end)
{
	struct ibv_qp_init_attr creation;
	struct ibv_qp_attr attr;

	must_succeed(ibv_query_qp(end->qp, &attr, IBV_QP_QKEY, &creation), "ibv_query_qp");
	return attr.qkey;
}

/* By name, so that the other scenarios still load with an older libefa. */
#define NEWER_VERB(name) ((__typeof__(name) *)must_exist(dlsym(RTLD_DEFAULT, #name), #name))

/* Writes the first entry of the send queue, and returns the status in the first of the CQ. */
static uint8_t execute_directly(const struct endpoint *end, const struct efa_wqe *wqe)
{
	struct efadv_wq_attr sq = { 0 };
	struct efadv_wq_attr rq = { 0 };
	struct efadv_cq_attr cq = { 0 };
	const struct efa_cqe *cqe;

	must_succeed(NEWER_VERB(efadv_query_qp_wqs)(end->qp, &sq, &rq, sizeof(sq)),
		     "efadv_query_qp_wqs");
	must_succeed(NEWER_VERB(efadv_query_cq)(end->cq, &cq, sizeof(cq)), "efadv_query_cq");
	memcpy(sq.buffer, wqe, sq.entry_size);
	__atomic_store_n(sq.doorbell, 1, __ATOMIC_RELEASE);
	cqe = (const struct efa_cqe *)cq.buffer;
	while (!(__atomic_load_n(&cqe->flags, __ATOMIC_ACQUIRE) & EFA_CQE_PHASE))
		continue;
	return cqe->status;
}

/* EFA's providers never write a malformed entry, so this program writes its own. */
static void unknown_opcode(struct rig *rig)
{
	struct ibv_sge sge = sge_in(rig->sender.mr, 0, LENGTH);
	struct efa_wqe wqe = { 0 };

	rig_connect(rig);
	rig_post_receive(rig, sge_in(rig->target.mr, 0, LENGTH));
	wqe.header.ctrl1 = EFA_WQE_CTRL1_META_DESC | (rig->is_buggy ? UNKNOWN_OPCODE : EFA_OP_SEND);
	wqe.header.ctrl2 = EFA_WQE_CTRL2_FIRST | EFA_WQE_CTRL2_LAST | EFA_WQE_CTRL2_COMP_REQ;
	wqe.header.dest_qp_num = (uint16_t)rig->target.qp->qp_num;
	wqe.header.qkey = qkey_of(&rig->target);
	wqe.header.ah = rig->sender.peer.lid;
	wqe.header.length = 1;
	wqe.sges[0] = (struct efa_buffer_desc){ .address = sge.addr,
						.length = sge.length,
						.key = sge.lkey };
	if (execute_directly(&rig->sender, &wqe) !=
	    (rig->is_buggy ? EFA_STATUS_LOCAL_UNSUPPORTED_OP : EFA_STATUS_OK))
		errx(EXIT_FAILURE, "the request completed with the wrong status");
}

static void take_unsolicited(struct endpoint *end)
{
	struct efadv_qp_init_attr options = { .driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD,
					      .flags = EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV };
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_DRIVER,
		.send_cq = end->cq,
		.recv_cq = end->cq,
		.cap = { DEPTH, DEPTH, 1, 1, 0 },
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = end->pd,
		.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM,
	};

	must_succeed(ibv_destroy_qp(end->qp), "ibv_destroy_qp");
	end->qp = must_exist(efadv_create_qp_ex(end->context, &attr, &options, sizeof(options)),
			     "efadv_create_qp_ex");
}

static void unsolicited_write(struct rig *rig)
{
	struct ibv_sge sge = sge_in(rig->sender.mr, 0, LENGTH);

	take_unsolicited(&rig->sender);
	if (!rig->is_buggy)
		take_unsolicited(&rig->target);
	rig_connect(rig);
	rig_attempt(rig, rig_request(rig, IBV_WR_RDMA_WRITE_WITH_IMM, &sge));
}

/* Connects an end again, with an rnr_retry of 0. */
static void limit_retries(struct endpoint *end)
{
	bool is_rc = end->qp->qp_type == IBV_QPT_RC;
	const int to_init = is_rc ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY;
	const int to_rtr = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
			   IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	const int to_rts = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_MAX_QP_RD_ATOMIC;
	struct ibv_qp_attr attr = {
		.port_num = ENDPOINT_PORT,
		.qkey = is_rc ? 0 : qkey_of(end),
		.ah_attr = { .is_global = end->port.link_layer == IBV_LINK_LAYER_ETHERNET,
			     .grh = { .dgid = end->peer.gid,
				      .sgid_index = endpoint_gid_index(end),
				      .hop_limit = 1 },
			     .dlid = end->peer.lid,
			     .port_num = ENDPOINT_PORT },
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = end->peer.qp_num,
		.timeout = 14, /* on hfi1, 0 is the shortest wait, not an endless one */
		.retry_cnt = 7,
	};

	endpoint_enter(end, IBV_QPS_RESET, &attr, 0);
	endpoint_enter(end, IBV_QPS_INIT, &attr, IBV_QP_PKEY_INDEX | IBV_QP_PORT | to_init);
	endpoint_enter(end, IBV_QPS_RTR, &attr, is_rc ? to_rtr : 0);
	endpoint_enter(end, IBV_QPS_RTS, &attr,
		       IBV_QP_SQ_PSN | IBV_QP_RNR_RETRY | (is_rc ? to_rts : 0));
}

static void missing_receive(struct rig *rig)
{
	struct ibv_sge sge = sge_in(rig->sender.mr, 0, LENGTH);

	rig_connect(rig);
	limit_retries(&rig->sender);
	limit_retries(&rig->target);
	if (!rig->is_buggy)
		rig_post_receive(rig, sge_in(rig->target.mr, 0, LENGTH));
	rig_attempt(rig, rig_request(rig, IBV_WR_SEND, &sge));
}

static void send_datagram(struct rig *rig, bool has_receive)
{
	if (has_receive)
		rig_post_receive(rig,
				 sge_in(rig->target.mr, 0, rig->kind->receive_prefix + LENGTH));
	rig_send(rig, sge_in(rig->sender.mr, 0, LENGTH));
	rig_expect(rig, &rig->sender);
	if (has_receive)
		rig_expect(rig, &rig->target);
}

/*
 * The send succeeds either way, so only the target can tell. The first datagram makes the link, and
 * a QP that leaves RTS first takes in what has arrived.
 */
static void unawaited_datagram(struct rig *rig)
{
	rig_connect(rig);
	send_datagram(rig, true);
	send_datagram(rig, !rig->is_buggy);
	endpoint_enter(&rig->target, IBV_QPS_RESET, &(struct ibv_qp_attr){ 0 }, 0);
}

const struct scenario request_scenarios[] = {
	{ "many-sges", many_sges },
	{ "unknown-opcode", unknown_opcode },
	{ "unsolicited-write", unsolicited_write },
	{ "missing-receive", missing_receive },
	{ "unawaited-datagram", unawaited_datagram },
	{ 0 },
};
