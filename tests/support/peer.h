/* An end in another process, which takes commands and sleeps in read() between them. */
#pragma once

#include "support/child.h"
#include "support/fixture.h"

enum {
	PEER_MEMORY_SIZE = 8 * MIB
};

struct peer {
	struct child *child;
	pid_t pid; /* of the process with the end, which `verbsim run` may have started */
	struct address own;
};

/* A process of this run, by fork() alone, on adapter 0 or on the one named. */
struct peer *peer_fork(void);
struct peer *peer_fork_on(unsigned adapter);

/* A run of its own, on the same provider, with more options for `verbsim run`. */
__attribute__((format(printf, 1, 2))) struct peer *peer_run(const char *options_format, ...);
struct peer *peer_run_elsewhere(const char *fabric_name, const char *options);

/* Connects each with the other. */
struct peer *peer_meet(struct peer *peer, struct end *end);

void peer_aim(struct peer *peer, const struct address *target);
void peer_post(struct peer *peer, struct request request);
/* In one batch of ibv_wr_*() calls. */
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

/* Neither takes another command. The first keeps its SQ full of the request. */
void peer_flood(struct peer *peer, struct request request);
void peer_exit_on_receive(struct peer *peer);

/* Each returns once it has taken effect. Only a forked peer can be stopped. */
void peer_exit(struct peer *peer);
void peer_kill(struct peer *peer);
void peer_stop(struct peer *peer);
void peer_continue(struct peer *peer);

/* A verified send each way: of this length, or of the longest that SRD allows. */
void assert_peer_exchanges(struct peer *peer, struct end *end, uint32_t length);
void assert_peer_talks(struct peer *peer, struct end *end);

/* A verified read and, if the provider can, a write. */
void assert_peer_is_a_target(struct peer *peer, struct end *end, uint32_t length);

/* The peer's own side, on standard input. The argument points to the adapter's index. */
void peer_serve(void *adapter);
