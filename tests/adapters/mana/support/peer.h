/* Another process, with one end of a connection. It sends back every message that it receives. */
#pragma once

#include "adapters/mana/support/end.h"
#include "support/child.h"

struct peer {
	struct child *child;
	pid_t pid; /* of the program, where the child may be `verbsim run` */
};

/* Each connects `end` with the new peer: one of this run, or of a run with these options. */
struct peer peer_fork(struct end *end);
struct peer peer_run(struct end *end, const char *options);

/* Returns once it has stopped. It is continued when the test ends, if not before. */
void peer_stop(struct peer peer);
void peer_exit(struct peer peer);

/* Sends, writes and reads all carry the right bytes. */
void assert_peer_answers(const struct end *end);

/* The peer's own program, which talks to the test on its standard input. */
void peer_serve(void *unused);
