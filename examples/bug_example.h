/*
 * What the deliberately buggy programs share. Each has one bug, which the argument `fixed` takes
 * away. docs/debugging.md finds them.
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
	struct ibv_cq *cq = ibv_create_cq(pd->context, 2 * DEPTH, NULL, NULL, 0);

	CHECK(cq);
	return rc_create(pd, cq);
}

static inline struct channel channel_open(size_t length)
{
	struct ibv_context *context = first_device_open("mana");
	struct channel channel = { .pd = ibv_alloc_pd(context) };
	struct ibv_ah_attr self = { .is_global = 1, .grh.hop_limit = 64, .port_num = PORT };
	struct ibv_port_attr port;

	CHECK(channel.pd && ibv_query_port(context, PORT, &port) == 0);
	CHECK(ibv_query_gid(context, PORT, 0, &self.grh.dgid) == 0);
	self.dlid = port.lid;
	channel.sender = channel_end(channel.pd);
	channel.receiver = channel_end(channel.pd);
	rc_connect(channel.sender, self, channel.receiver->qp_num, IBV_MTU_1024);
	rc_connect(channel.receiver, self, channel.sender->qp_num, IBV_MTU_1024);
	channel.outbox = region_create(channel.pd, length, 0);
	channel.inbox = region_create(channel.pd, length, IBV_ACCESS_LOCAL_WRITE);
	return channel;
}

static inline void channel_close(const struct channel *channel)
{
	struct ibv_context *context = channel->pd->context;
	struct ibv_cq *cqs[] = { channel->sender->send_cq, channel->receiver->recv_cq };

	CHECK(ibv_destroy_qp(channel->sender) == 0 && ibv_destroy_qp(channel->receiver) == 0);
	CHECK(ibv_destroy_cq(cqs[0]) == 0 && ibv_destroy_cq(cqs[1]) == 0);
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
