/* RC connections whose two ends do not agree. */
#include "rig.h"

enum {
	FIRST_PSN = 100,
	LONG_MESSAGE = 4096,
};

static struct ibv_qp_attr attributes_towards(const struct endpoint *peer)
{
	const struct endpoint_address address = endpoint_address_of(peer);

	return (struct ibv_qp_attr){
		.port_num = ENDPOINT_PORT,
		.qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
		.ah_attr = { .is_global = peer->port.link_layer == IBV_LINK_LAYER_ETHERNET,
			     .grh = { .dgid = address.gid,
				      .sgid_index = endpoint_gid_index(peer),
				      .hop_limit = 1 },
			     .dlid = address.lid,
			     .port_num = ENDPOINT_PORT },
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = address.qp_num,
		.rq_psn = FIRST_PSN,
		.sq_psn = FIRST_PSN,
		.max_dest_rd_atomic = 1,
		.max_rd_atomic = 1,
		.min_rnr_timer = 1,
		.timeout = 10,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};
}

static void enter_init(struct endpoint *end, struct ibv_qp_attr *attr)
{
	endpoint_enter(end, IBV_QPS_INIT, attr,
		       IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
}

static void connect_with(struct endpoint *end, struct ibv_qp_attr attr)
{
	enter_init(end, &attr);
	endpoint_enter(end, IBV_QPS_RTR, &attr,
		       IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
			       IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
	endpoint_enter(end, IBV_QPS_RTS, &attr,
		       IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			       IBV_QP_MAX_QP_RD_ATOMIC);
}

static void connect_and_write(struct rig *rig, struct ibv_qp_attr attr, uint32_t length)
{
	struct ibv_sge sge = sge_in(rig->sender.mr, 0, length);

	connect_with(&rig->sender, attr);
	must_succeed(rig_post(rig, rig_request(rig, IBV_WR_RDMA_WRITE, &sge)), "posting a write");
	rig_expect(rig, &rig->sender);
}

static void write_with_mtus(struct rig *rig, uint32_t length)
{
	struct ibv_qp_attr attr = attributes_towards(&rig->sender);

	if (rig->is_buggy)
		attr.path_mtu = IBV_MTU_512;
	connect_with(&rig->target, attr);
	connect_and_write(rig, attributes_towards(&rig->target), length);
}

static void mtus_with_short_message(struct rig *rig)
{
	write_with_mtus(rig, LENGTH);
}

static void mtus_with_long_message(struct rig *rig)
{
	write_with_mtus(rig, LONG_MESSAGE);
}

static void different_psns(struct rig *rig)
{
	struct ibv_qp_attr attr = attributes_towards(&rig->target);

	attr.sq_psn += rig->is_buggy ? 5 : 0;
	connect_with(&rig->target, attributes_towards(&rig->sender));
	connect_and_write(rig, attr, LENGTH);
}

static void wrong_dest_qp(struct rig *rig)
{
	struct ibv_qp_attr attr = attributes_towards(&rig->sender);

	attr.dest_qp_num += rig->is_buggy ? 64 : 0;
	connect_with(&rig->target, attr);
	connect_and_write(rig, attributes_towards(&rig->target), LENGTH);
}

static void write_to_peer_in_init(struct rig *rig, uint8_t timeout)
{
	struct ibv_qp_attr theirs = attributes_towards(&rig->sender);
	struct ibv_qp_attr own = attributes_towards(&rig->target);

	if (rig->is_buggy)
		enter_init(&rig->target, &theirs);
	else
		connect_with(&rig->target, theirs);
	own.timeout = timeout;
	connect_and_write(rig, own, LENGTH);
}

static void peer_in_init(struct rig *rig)
{
	write_to_peer_in_init(rig, 10);
}

/* Each retry takes over a minute. */
static void peer_in_init_for_long(struct rig *rig)
{
	write_to_peer_in_init(rig, 24);
}

const struct scenario end_scenarios[] = {
	{ "mtus-with-short-message", mtus_with_short_message },
	{ "mtus-with-long-message", mtus_with_long_message },
	{ "different-psns", different_psns },
	{ "wrong-dest-qp", wrong_dest_qp },
	{ "peer-in-init", peer_in_init },
	{ "peer-in-init-for-long", peer_in_init_for_long },
	{ 0 },
};
