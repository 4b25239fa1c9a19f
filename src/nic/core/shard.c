#include "nic/core/shard.h"

static bool is_open_to(const struct shard *shard, uint64_t shard_id)
{
	return shard_id == shard->id || !engine_find_shard(shard_id);
}

bool nic_qp_may_join(const struct nic_qp *qp, const struct shard *shard)
{
	return is_open_to(shard, qp->shard_id) && is_open_to(shard, qp->send_cq->shard_id) &&
	       is_open_to(shard, qp->recv_cq->shard_id) &&
	       (!qp->srq || is_open_to(shard, qp->srq->shard_id));
}

void nic_qp_join(struct nic_qp *qp, const struct shard *shard)
{
	engine_claim(shard, &qp->shard_id);
	engine_claim(shard, &qp->send_cq->shard_id);
	engine_claim(shard, &qp->recv_cq->shard_id);
	if (qp->srq)
		engine_claim(shard, &qp->srq->shard_id);
}

struct shard *nic_shard_for_arrival(const struct nic_qp *qp, const struct link *link)
{
	return link->shard ? link->shard : engine_find_shard(qp->recv_cq->shard_id);
}
