/* An endpoint in another process, which takes orders and sleeps in read() between them. */
#pragma once

#include "adapters/efa/support/requests.h"
#include "support/child.h"

struct peer {
	struct child *child;
	pid_t pid; /* of the process with the endpoint, which `verbsim run` may have started */
	struct address address;
};

/* A process of this run, by fork() alone. */
struct peer *peer_fork(void);

/* A run of its own, on the same provider, with more options for `verbsim run`. */
__attribute__((format(printf, 1, 2))) struct peer *peer_run(const char *options_format, ...);
struct peer *peer_run_elsewhere(const char *fabric_name, const char *options);

/* Aims each at the other. */
struct peer *peer_meet(struct peer *peer, struct endpoint *endpoint);

void peer_aim(struct peer *peer, const struct address *target);
void peer_post(struct peer *peer, struct request request);
void peer_post_both(struct peer *peer, struct request first, struct request second);
void peer_receive(struct peer *peer, struct request request);
struct ibv_wc peer_next_send(struct peer *peer);
struct ibv_wc peer_next_receive(struct peer *peer);

/* Waits only briefly. */
bool peer_poll_receive(struct peer *peer, struct ibv_wc *wc);

/* The request's memory, and the pattern that its id seeds. */
void peer_fill(struct peer *peer, struct request request);
bool peer_holds(struct peer *peer, struct request request);

/* Puts one completion too many on a CQ of its own. */
void peer_overrun_cq(struct peer *peer);

/* Neither takes another order. The first keeps its SQ full of the request. */
void peer_flood(struct peer *peer, struct request request);
void peer_exit_on_receive(struct peer *peer);

/* Each returns once it has taken effect. Only a forked peer can be stopped. */
void peer_exit(struct peer *peer);
void peer_kill(struct peer *peer);
void peer_stop(struct peer *peer);
void peer_continue(struct peer *peer);

/* A verified send each way. */
void assert_peer_talks(struct peer *peer, struct endpoint *endpoint);

/* A verified read and, if the provider can, a write. */
void assert_peer_is_a_target(struct peer *peer, struct endpoint *endpoint, uint32_t length);

/* The peer's own side, on standard input. */
void peer_serve(void *unused);

/* A QP number's high byte is its process's slot. The low one goes on from the slot's last owner. */
static inline void assert_takes_slot_of(const struct address *successor,
					const struct address *former)
{
	assert_int_equal(successor->qpn >> 8, former->qpn >> 8);
	assert_int_not_equal(successor->qpn, former->qpn);
}
