/*
 * InfiniBand's connection manager (CM): the exchanges that open and close a connection, made
 * reliable over datagrams that may be lost, repeated or reordered. It does no I/O and reads no
 * clock. A connection's owner interprets what the messages say about QPs and addresses.
 *
 *   connect    REQ -> REP -> RTU, or a REJ in place of REP or RTU; an MRA asks for more time
 *   close      DREQ -> DREP
 *   datagrams  SIDR REQ -> SIDR REP
 *
 *   agent.c       the tables of connections, and sending
 *   connection.c  the owner's calls, state changes and the timer
 *   receive.c     incoming messages, and the death of a peer
 *   message.c     encoding and decoding MADs
 *
 * The active side goes through REQ_SENT and REP_RECEIVED to ESTABLISHED, and the passive side
 * through REQ_RECEIVED and REP_SENT. Both end through DREQ_SENT or DREQ_RECEIVED, TIME_WAIT and
 * CLOSED. A REJ or a SIDR REP leads straight to TIME_WAIT.
 *
 * Each connection has one timer. In the three *_SENT states it retransmits the last MAD until the
 * retries run out, and in TIME_WAIT it ends that state. It also paces the search for a listener:
 * see cm_await_listener().
 *
 * A connection outlives cm_release(), to finish closing and to absorb duplicates.
 */
#pragma once

#include "link/silence.h"
#include "transport/cm/message.h"
#include "transport/ib/wire.h"

enum {
	/* A communication id is the process's slot, then a serial number of this many bits. */
	CM_SERIAL_BITS = 20,
	CM_BUCKETS = 4096,
	CM_RESPONSE_TIMEOUT = 16,
	CM_RETRIES = 15,
};

#define CM_QKEY UINT32_C(0x80010000)

/* In the order in which a connection passes through them. */
enum cm_state {
	CM_REQ_SENT,
	CM_REQ_RECEIVED,
	CM_REP_SENT,
	CM_REP_RECEIVED,
	CM_ESTABLISHED,
	CM_DREQ_SENT,
	CM_DREQ_RECEIVED,
	CM_TIME_WAIT,
	CM_CLOSED,
};

enum cm_event {
	CM_EVENT_REPLIED,      /* with the REP, or the SIDR REP whatever its status */
	CM_EVENT_REJECTED,     /* with the REJ */
	CM_EVENT_ESTABLISHED,  /* on the side that accepted */
	CM_EVENT_DISCONNECTED, /* by a DREQ or a DREP */
	CM_EVENT_UNREACHABLE,  /* a request or a REP went unanswered */
	CM_EVENT_ABANDONED,    /* a DREQ went unanswered */
	CM_EVENT_TIME_WAIT_OVER,
};

enum cm_admission {
	CM_ADMITTED,
	CM_NO_LISTENER,
	CM_BUSY, /* the peer must repeat its request */
};

struct cm_agent;

/* Owned by its agent. */
struct cm_connection {
	struct cm_agent *agent;
	struct path *path;
	void *owner; /* NULL once released */
	enum cm_state state;
	bool is_datagram;
	bool was_established;
	bool is_peer_gone; /* also set while a REQ has found no listener */
	uint32_t local_id;
	uint32_t remote_id;
	uint32_t local_qpn;
	uint32_t remote_qpn;
	uint64_t transaction;

	enum cm_kind last_kind;
	uint8_t last_mad[CM_MAD_SIZE]; /* to send again */
	uint8_t response_timeout;
	uint8_t granted_timeout; /* the longest that an MRA has asked for */
	uint8_t searches;        /* attempts to find a listener */
	uint8_t retries;
	uint64_t retries_left;
	uint32_t timeouts; /* in this state */
	struct timer timer;
	struct silence silence;
	struct path_waiter waiter;

	struct list by_local_id;
	struct list by_remote_id; /* only on the passive side */
};

/* None of these may call the agent, but for cm_redirect() from `seek`. */
struct cm_agent_ops {
	/* A new REQ or SIDR REQ. To admit it, set connection->owner. */
	enum cm_admission (*admit)(struct cm_connection *connection,
				   const struct cm_message *request);
	/* Only while there is an owner. `message` is NULL for an event that names none. */
	void (*report)(struct cm_connection *connection, enum cm_event event,
		       const struct cm_message *message);
	/* Redirects a request to the process that now listens for it. False if there is none. */
	bool (*seek)(struct cm_connection *connection);
	/* A connection starts or stops using a path, which must last until then. */
	void (*hold_path)(struct path *path);
	void (*drop_path)(struct path *path);
};

/* One process's connections on one adapter. */
struct cm_agent {
	const struct cm_agent_ops *ops;
	uint64_t guid;
	unsigned slot;
	uint32_t next_serial;
	uint64_t next_transaction;
	uint32_t next_psn;
	bool is_leaving;
	struct list by_local_id[CM_BUCKETS];
	struct list by_remote_id[CM_BUCKETS];
};

/* `seed` keeps the agent's ids apart from those of earlier processes in the same slot. */
void cm_agent_init(struct cm_agent *agent, const struct cm_agent_ops *ops, uint64_t guid,
		   unsigned slot, uint64_t seed);

/* Safe on any packet. False if it holds no valid CM message. */
bool cm_read_message(const struct ib_packet *packet, struct cm_message *message);

/* Handles a packet for QP 1. Responses are sent on `from`. */
void cm_receive(struct cm_agent *agent, struct path *from, const struct ib_packet *packet);

/* The peer process has gone: acts as if its kernel had sent the REJs and DREQs that Linux does. */
void cm_path_lost(struct cm_agent *agent, struct path *path);

/*
 * Each call that takes a message fills in its ids, its timeouts and the GUID. They return 0, or
 * -EINVAL in a state that does not allow them.
 */

/* Sends a REQ or a SIDR REQ. NULL for lack of memory. */
struct cm_connection *cm_connect(struct cm_agent *agent, struct path *path,
				 struct cm_message *request, void *owner);

/*
 * Called when a request's destination has no listener. Looks for one briefly, then rejects the
 * request as its destination would. Real adapters are slow to set up, and programs such as perftest
 * count on that to let the server's rdma_listen() come first.
 */
void cm_await_listener(struct cm_connection *connection);
void cm_redirect(struct cm_connection *connection, struct path *path);

/* Sends a REP, or for a datagram service a SIDR REP. */
int cm_accept(struct cm_connection *connection, struct cm_message *reply);

/* Sends a REJ whose status is set, or for a datagram service a SIDR REP. */
int cm_reject(struct cm_connection *connection, struct cm_message *rejection);

/* Sends the RTU. */
int cm_confirm(struct cm_connection *connection);

/* Data has arrived, which counts as an RTU. -EISCONN if the connection is already established. */
int cm_establish(struct cm_connection *connection);

/* Sends a DREQ, or the DREP that is owed. Does nothing in other states. */
void cm_disconnect(struct cm_connection *connection);

/* The owner gives up the connection, in any state. The peer gets a REJ, DREQ or DREP as needed. */
void cm_release(struct cm_connection *connection);

/*
 * The process is exiting: tells the peers across a network, which cannot see that. No connection
 * changes its state, so the program's other threads get no event.
 */
void cm_disconnect_at_exit(struct cm_agent *agent);
