/*
 * What the deliberately buggy programs share. Each has one bug, which the argument `fixed` takes
 * away. docs/debugging.md and docs/hunt.md find them.
 */
#pragma once

#include <stdbool.h>

#include "rc_example.h"

static inline bool is_fixed(int argc, char **argv)
{
	if (argc > 2 || (argc == 2 && strcmp(argv[1], "fixed") != 0))
		errx(EXIT_FAILURE, "the only argument is `fixed`");
	return argc == 2;
}

/* Two connected RC QPs on the first device, each with a CQ and `length` bytes of its own. */
struct channel {
	struct ibv_pd *pd;
	struct ibv_qp *sender;
	struct ibv_qp *receiver;
	struct ibv_mr *outbox;
	struct ibv_mr *inbox;
};

static inline struct ibv_qp *channel_end(struct ibv_pd *pd)
{
	struct ibv_comp_channel *events = ibv_create_comp_channel(pd->context);
	struct ibv_cq *cq = events ? ibv_create_cq(pd->context, 2 * DEPTH, NULL, events, 0) : NULL;

	CHECK(cq);
	return rc_create(pd, cq);
}

static inline void channel_end_destroy(struct ibv_qp *qp)
{
	struct ibv_cq *cq = qp->send_cq;
	struct ibv_comp_channel *events = cq->channel;

	CHECK(ibv_destroy_qp(qp) == 0 && ibv_destroy_cq(cq) == 0);
	CHECK(ibv_destroy_comp_channel(events) == 0);
}

/* The attributes that connect a QP to `peer`, which is on the same adapter. */
static inline struct ibv_qp_attr attr_towards(const struct ibv_qp *peer)
{
	struct ibv_ah_attr self = { .is_global = 1, .grh.hop_limit = 64, .port_num = PORT };
	struct ibv_port_attr port;

	CHECK(ibv_query_port(peer->context, PORT, &port) == 0);
	CHECK(ibv_query_gid(peer->context, PORT, 0, &self.grh.dgid) == 0);
	self.dlid = port.lid;
	return rc_attr(self, peer->qp_num, IBV_MTU_1024);
}

/* The QPs are left in RESET. */
static inline struct channel channel_create(size_t length)
{
	struct channel channel = { .pd = ibv_alloc_pd(first_device_open("roce")) };

	CHECK(channel.pd);
	channel.sender = channel_end(channel.pd);
	channel.receiver = channel_end(channel.pd);
	channel.outbox = region_create(channel.pd, length, 0);
	channel.inbox =
		region_create(channel.pd, length, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
	return channel;
}

static inline struct channel channel_open(size_t length)
{
	struct channel channel = channel_create(length);

	rc_bring_up(channel.sender, attr_towards(channel.receiver));
	rc_bring_up(channel.receiver, attr_towards(channel.sender));
	return channel;
}

/* The same QPs, for messages in the other direction. */
static inline struct channel channel_reversed(struct channel channel)
{
	struct ibv_qp *sender = channel.sender;

	channel.sender = channel.receiver;
	channel.receiver = sender;
	return channel;
}

static inline void channel_close(const struct channel *channel)
{
	struct ibv_context *context = channel->pd->context;

	channel_end_destroy(channel->sender);
	channel_end_destroy(channel->receiver);
	region_destroy(channel->outbox);
	region_destroy(channel->inbox);
	CHECK(ibv_dealloc_pd(channel->pd) == 0 && ibv_close_device(context) == 0);
}

/* Each of these two uses the whole of its box. */
static inline void channel_expect(const struct channel *channel)
{
	const struct ibv_mr *box = channel->inbox;
	struct ibv_sge sge = { (uintptr_t)box->addr, (uint32_t)box->length, box->lkey };
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 };
	struct ibv_recv_wr *refused;

	CHECK(ibv_post_recv(channel->receiver, &wr, &refused) == 0);
}

static inline int channel_send(const struct channel *channel, uint64_t id)
{
	const struct ibv_mr *box = channel->outbox;
	struct ibv_sge sge = { (uintptr_t)box->addr, (uint32_t)box->length, box->lkey };
	struct ibv_send_wr wr = { .wr_id = id,
				  .sg_list = &sge,
				  .num_sge = 1,
				  .opcode = IBV_WR_SEND,
				  .send_flags = IBV_SEND_SIGNALED };
	struct ibv_send_wr *refused;

	return ibv_post_send(channel->sender, &wr, &refused);
}
