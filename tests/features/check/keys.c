/* Requests that fail, at either end. */
#include "rig.h"

static void send_from(struct rig *rig, struct ibv_sge sge)
{
	rig_connect(rig);
	rig_post_receive(rig, sge_in(rig->target.mr, 0, LENGTH));
	rig_attempt(rig, rig_request(rig, IBV_WR_SEND, &sge));
}

static void unknown_lkey(struct rig *rig)
{
	struct ibv_sge sge = sge_in(rig->sender.mr, 0, LENGTH);

	if (rig->is_buggy)
		sge.lkey = 0xbad00;
	send_from(rig, sge);
}

static void stale_lkey(struct rig *rig)
{
	struct ibv_mr *mr = rig_register(&rig->sender, 0);
	struct ibv_sge sge = sge_in(mr, 0, LENGTH);

	if (rig->is_buggy)
		deregister(mr);
	send_from(rig, sge);
	if (!rig->is_buggy)
		deregister(mr);
}

static void foreign_lkey(struct rig *rig)
{
	send_from(rig, sge_in(rig->is_buggy ? rig->target.mr : rig->sender.mr, LENGTH, LENGTH));
}

static void long_sge(struct rig *rig)
{
	send_from(rig,
		  sge_in(rig->sender.mr, MEMORY_BYTES - LENGTH + (rig->is_buggy ? 7 : 0), LENGTH));
}

static void early_sge(struct rig *rig)
{
	struct ibv_sge sge = sge_in(rig->sender.mr, 0, LENGTH);

	sge.addr -= rig->is_buggy ? 5 : 0;
	send_from(rig, sge);
}

static void long_send(struct rig *rig)
{
	struct ibv_sge sge =
		sge_in(rig->sender.mr, 0, rig->sender.limits.send_bytes + rig->is_buggy);

	rig_connect(rig);
	rig_post_receive(rig, sge_in(rig->target.mr, 0, sge.length));
	rig_attempt(rig, rig_request(rig, IBV_WR_SEND, &sge));
}

static void read_only_receive(struct rig *rig)
{
	struct ibv_mr *mr = rig_register(&rig->target, rig->is_buggy ? 0 : IBV_ACCESS_LOCAL_WRITE);
	struct ibv_sge sge = sge_in(rig->sender.mr, 0, LENGTH);

	rig_connect(rig);
	rig_post_receive(rig, sge_in(mr, 0, LENGTH));
	rig_attempt(rig, rig_request(rig, IBV_WR_SEND, &sge));
	deregister(mr);
}

static void short_receive(struct rig *rig)
{
	struct ibv_sge sge = sge_in(rig->sender.mr, 0, LENGTH);

	rig_connect(rig);
	rig_post_receive(rig, sge_in(rig->target.mr, 0, LENGTH - rig->is_buggy));
	rig_attempt(rig, rig_request(rig, IBV_WR_SEND, &sge));
}

static void read_from(struct rig *rig, uint64_t address, uint32_t rkey)
{
	struct ibv_sge sge = sge_in(rig->sender.mr, 0, LENGTH);
	struct ibv_send_wr wr = rig_request(rig, IBV_WR_RDMA_READ, &sge);

	wr.wr.rdma.remote_addr = address;
	wr.wr.rdma.rkey = rkey;
	rig_attempt(rig, wr);
}

static void long_read(struct rig *rig)
{
	rig_connect(rig);
	read_from(rig,
		  (uintptr_t)rig->target.memory + MEMORY_BYTES - LENGTH + (rig->is_buggy ? 9 : 0),
		  rig->target.mr->rkey);
}

static void unreadable_region(struct rig *rig)
{
	struct ibv_mr *mr = rig_register(&rig->target, rig->is_buggy ? 0 : IBV_ACCESS_REMOTE_READ);

	rig_connect(rig);
	read_from(rig, (uintptr_t)mr->addr, mr->rkey);
	deregister(mr);
}

static void closed_qp(struct rig *rig)
{
	struct ibv_qp_attr attr = { .qp_access_flags = rig->is_buggy ? IBV_ACCESS_REMOTE_WRITE
								     : IBV_ACCESS_REMOTE_READ };

	rig_connect(rig);
	endpoint_enter(&rig->target, IBV_QPS_RTS, &attr, IBV_QP_ACCESS_FLAGS);
	read_from(rig, (uintptr_t)rig->target.memory, rig->target.mr->rkey);
}

static void missing_ah(struct rig *rig)
{
	rig_connect(rig);
	if (rig->is_buggy) {
		must_succeed(ibv_destroy_ah(rig->target.ah), "ibv_destroy_ah");
		rig->target.ah = NULL;
	}
	read_from(rig, (uintptr_t)rig->target.memory, rig->target.mr->rkey);
}

static void foreign_ah(struct rig *rig)
{
	struct ibv_sge sge = sge_in(rig->sender.mr, 0, LENGTH);
	struct ibv_ah *own;

	rig_connect(rig);
	own = rig->sender.ah;
	if (rig->is_buggy)
		rig->sender.ah = rig->target.ah;
	rig_attempt(rig, rig_request(rig, IBV_WR_RDMA_READ, &sge));
	rig->sender.ah = own;
}

static void wrong_qkey(struct rig *rig)
{
	rig_connect(rig);
	if (rig->is_buggy)
		endpoint_enter(&rig->target, IBV_QPS_RTS, &(struct ibv_qp_attr){ .qkey = 0x77 },
			       IBV_QP_QKEY);
	read_from(rig, (uintptr_t)rig->target.memory, rig->target.mr->rkey);
}

static void failed_peer(struct rig *rig)
{
	rig_connect(rig);
	if (rig->is_buggy)
		endpoint_enter(&rig->target, IBV_QPS_ERR, &(struct ibv_qp_attr){ 0 }, 0);
	read_from(rig, (uintptr_t)rig->target.memory, rig->target.mr->rkey);
}

const struct scenario key_scenarios[] = {
	{ "unknown-lkey", unknown_lkey },
	{ "stale-lkey", stale_lkey },
	{ "foreign-lkey", foreign_lkey },
	{ "long-sge", long_sge },
	{ "early-sge", early_sge },
	{ "long-send", long_send },
	{ "read-only-receive", read_only_receive },
	{ "short-receive", short_receive },
	{ "long-read", long_read },
	{ "unreadable-region", unreadable_region },
	{ "closed-qp", closed_qp },
	{ "missing-ah", missing_ah },
	{ "foreign-ah", foreign_ah },
	{ "wrong-qkey", wrong_qkey },
	{ "failed-peer", failed_peer },
	{ 0 },
};
