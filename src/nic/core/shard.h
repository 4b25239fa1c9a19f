/* A QP is in a shard only together with its CQs and its SRQ. These need the engine's lock. */
#pragma once

#include "engine/shards.h"
#include "nic/core/driver.h"

/* False if another shard has one of the QP's queues. */
bool nic_qp_may_join(const struct nic_qp *qp, const struct shard *shard);
void nic_qp_join(struct nic_qp *qp, const struct shard *shard);

/* The shard that a QP should join when a packet comes for it on this link, or NULL. */
struct shard *nic_shard_for_arrival(const struct nic_qp *qp, const struct link *link);
