/* Sequences of verbs that use every kind of object. The run has two adapters, at these addresses.
 */
#pragma once

#include "stress/lifecycle/objects.h"

#define FIRST_HOST "127.0.0.2"
#define SECOND_HOST "127.0.0.3"

struct scenario {
	const struct adapter_traits *traits;
	struct ibv_context *contexts[2]; /* if NULL, the scenario opens the adapters itself */
	unsigned rounds;                 /* of traffic */
	bool sleeps;                     /* on CQ events, rather than polling */
};

/* Each is a body for scope_run(), and takes a struct scenario. */

/* Every kind of object that the adapter has, with verified traffic between the two hosts. */
void verbs_scenario(void *argument);

/* A connection through rdma_cm, and a multicast group. It leaves librdmacm's contexts in the
 * scenario.
 */
void rdma_cm_scenario(void *argument);

/* A send from one end to the other, which arrives whole. */
void send_verified(struct endpoint *from, struct endpoint *to, uint32_t length, bool sleeps);
