/* What these buggy programs add to the header of those in examples/. */
#pragma once

#include "bug_example.h"

/* A signaled write of a part of the outbox, to the same part of the inbox. */
static inline void channel_write(const struct channel *channel, enum ibv_wr_opcode opcode,
				 size_t offset, uint32_t length)
{
	struct ibv_sge sge = { (uintptr_t)channel->outbox->addr + offset, length,
			       channel->outbox->lkey };
	struct ibv_send_wr wr = { .sg_list = &sge,
				  .num_sge = 1,
				  .opcode = opcode,
				  .send_flags = IBV_SEND_SIGNALED,
				  .wr.rdma = { (uintptr_t)channel->inbox->addr + offset,
					       channel->inbox->rkey } };
	struct ibv_send_wr *refused;

	CHECK(ibv_post_send(channel->sender, &wr, &refused) == 0);
}
