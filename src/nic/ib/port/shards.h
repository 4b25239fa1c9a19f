/*
 * Puts RC QPs in shards (engine/shards.h). A QP is in a shard only together with its route's link.
 *
 * If another shard has that link, the QP moves to a route on a higher channel. Its peer follows
 * when a packet comes on that channel, so that responses come back to the right shard. A QP moves
 * only when none of its packets could be overtaken, and it takes its peer's packets from any
 * channel.
 */
#pragma once

#include "nic/ib/port/port.h"

/* For nic_driver.claim_qp. It does nothing unless `qpn` is an RC QP's. */
void ib_shards_claim(struct ib_port *port, uint32_t qpn, struct shard *shard);

/*
 * Called for each packet while there are shards or channels. Returns the route that the device is
 * to take it as coming from, or NULL if it was left for a holder of the engine's lock.
 */
struct ib_route *ib_shards_admit(struct link *link, const struct ib_packet *packet);

/* As path_resume_waiters(), but inside a shard it leaves other QPs to a holder of the lock. */
void ib_shards_resume_waiters(struct ib_route *route);
