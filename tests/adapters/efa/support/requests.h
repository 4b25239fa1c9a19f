/* EFA's opcodes and completion errors, and verified transfers. */
#pragma once

#include "adapters/efa/support/end.h"

static const enum ibv_wr_opcode rdma_opcodes[] = { IBV_WR_RDMA_READ, IBV_WR_RDMA_WRITE,
						   IBV_WR_RDMA_WRITE_WITH_IMM };

/* How many of those take no receive, and are known to this provider. */
static inline size_t one_sided_opcode_count(void)
{
	return provider_since(RELEASE_WRITE) ? 2 : 1;
}

static inline enum ibv_wr_opcode last_one_sided_opcode(void)
{
	return rdma_opcodes[one_sided_opcode_count() - 1];
}

/* Posts 8 bytes by ibv_post_send(), and returns what that does. */
int legacy_post(struct end *end, enum ibv_wr_opcode opcode, unsigned flags);

void assert_failure(struct ibv_wc wc, enum ibv_wc_status status, uint32_t vendor_err);

/* Moves fresh bytes by one request of `from`, and checks them and the completions. */
void assert_transfer(struct end *from, struct end *to, struct request request);
void assert_send_works(struct end *from, struct end *to);

/* A QP number's high byte is its process's slot. The low one goes on from the slot's last owner. */
static inline void assert_takes_slot_of(const struct address *successor,
					const struct address *former)
{
	assert_int_equal(successor->qpn >> 8, former->qpn >> 8);
	assert_int_not_equal(successor->qpn, former->qpn);
}
