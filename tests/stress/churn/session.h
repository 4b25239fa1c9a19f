/*
 * A session uses one QP: two threads connect, run rounds of checked traffic, and disconnect. Either
 * may leave or be killed at any step. A request may fail only once the board shows why, and must
 * complete whatever happens to the peer. Any other failure ends the process.
 */
#pragma once

#include <setjmp.h>

#include "board.h"
#include "stress/traffic/round.h"

enum wait_style {
	WAIT_BY_POLLING,
	WAIT_BY_NAPPING,
	WAIT_FOR_EVENTS,
	WAIT_STYLE_COUNT
};

/* All but the first come with requests in flight. */
enum ending {
	END_TIDILY,
	END_BY_DEREGISTERING,
	END_BY_ERROR_STATE,
	END_BY_DESTROYING,
	END_BY_EXIT,
	END_BY_KILL,
	ENDING_COUNT
};

/* What a session needs of its process. */
struct member {
	const struct qp_kind *kind;
	struct ibv_context *context;
	unsigned run;
	unsigned host;
	bool is_mortal;
	bool may_use_cm;
	void (*fork)(struct random *random); /* NULL if it may not */
};

/* What the ends exchange whenever they synchronise, outside the adapter. */
struct note {
	uint64_t seed;
	struct endpoint_address address;
	uint32_t seat;
	uint32_t run;
	uint32_t host;
	uint16_t cm_port;
	bool may_use_cm;
};

struct session {
	struct endpoint endpoint;
	const struct member *member;
	struct pair pair;
	struct arena arena;
	struct plan plans[2]; /* the follower's, then the leader's */
	struct random shared; /* both ends draw the same from it */
	struct random own;
	struct note note;
	struct note peer;
	struct board_seat *seat;
	int socket;
	pid_t peer_pid;
	int peer_process;
	uint64_t peer_starved_ns; /* when the session began */
	struct ibv_comp_channel *channel;
	struct rdma_event_channel *cm_channel;
	struct rdma_cm_id *cm_listener;
	struct rdma_cm_id *cm_id;
	bool is_cm_established;

	unsigned round;
	uint64_t round_began_ns;
	enum wait_style style;
	unsigned sends_in_flight;
	const char *awaited;
	uint64_t awaited_since_ns;

	enum ending ending;
	unsigned steps_to_ending;
	bool is_broken; /* a request has failed, or the peer has left */
	bool has_peer_left;
	bool has_peer_died;
	jmp_buf escape; /* takes an enum escape */
};

enum escape {
	ESCAPE_LEFT_ALONE = 1,
	ESCAPE_TO_LEAVE,
};

/* session.c. Takes over the socket. */
void session_run(const struct member *member, int socket, bool leads, uint64_t seed);

/* Says on standard error what this thread's session was doing, if it has one. */
void session_describe(void);

/* steps.c */
extern const struct round_ops session_ops;

/* Trades notes. */
void session_meet(struct session *session);

/* Starts a wait, which session_rest() does not let last for ever. */
void session_await(struct session *session, const char *awaited);

/* Sleeps until `fd`, which may be -1, is readable, but no longer than `ns`. Notices a peer's
 * leaving. */
bool session_rest(struct session *session, int fd, uint64_t ns);

/* Waits for `fd` to be readable, and escapes if the peer leaves first. */
void session_await_readable(struct session *session, int fd, const char *awaited);

/* Waits until every send has completed, in whatever way. */
void session_drain(struct session *session);

/* Returns if the peer is leaving. Escapes if it is a timeout that a stalled peer explains. */
void session_check_failure(struct session *session, bool is_timeout, const char *what, int code);

/* ping_pong.c: each end in turn writes to the other, which spins on its memory and calls no verb.
 */
void ping_pong_run(struct session *session);

/* cm.c */
void cm_warm_up(unsigned host);
void cm_connect(struct session *session);
void cm_disconnect(struct session *session);
void cm_expect_news_of_death(struct session *session);
void cm_close(struct session *session);
