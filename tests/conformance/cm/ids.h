/* librdmacm with its checks built in. Whatever is made here goes when the test ends. */
#pragma once

#include <rdma/rdma_cma.h>

#include "support/bytes.h"
#include "support/child.h"
#include "support/suite.h"
#include "support/waiting.h"

enum {
	PORT = 7471,
	MESSAGE_SIZE = 64,
	REJECT_NO_LISTENER = 8,
	REJECT_CONSUMER = 28,
};

#define HOST "127.0.0.1"
#define OTHER_HOST "127.0.0.2"

#define assert_ok(call)                                                                            \
	do {                                                                                       \
		int outcome = (call);                                                              \
		assert_return_code(outcome, errno);                                                \
	} while (0)

struct sockaddr *address_of(const char *ip, uint16_t port);
void assert_address(const struct sockaddr *address, const char *ip, uint16_t port);

/* Ends the current test, saying why, on a machine without ::1. */
void require_ipv6(void);

struct rdma_event_channel *channel_open(void);
struct rdma_cm_id *id_open(struct rdma_event_channel *channel, enum rdma_port_space port_space);
/* On RDMA_PS_IB, and with a channel of its own. Its QP will be a UC one. */
struct rdma_cm_id *id_open_uc(const char *ip, uint16_t port, bool is_passive);
void id_close(struct rdma_cm_id *id);
int id_set_flag(struct rdma_cm_id *id, int option);

/* These have a channel of their own. */
struct rdma_cm_id *id_new(void);
struct rdma_cm_id *id_listening(const char *ip, uint16_t port, int backlog);
struct rdma_cm_id *id_routed(const char *ip, uint16_t port);

void id_resolve(struct rdma_cm_id *id, const char *ip, uint16_t port);

/* A copy of the next event, which must be of that type. It has been acknowledged. */
struct rdma_cm_event *event_next(struct rdma_event_channel *channel, enum rdma_cm_event_type type);
void assert_event(struct rdma_cm_id *id, enum rdma_cm_event_type type, int status);
void assert_no_event(struct rdma_event_channel *channel);

/* Gives the id a QP, with one receive posted. */
void id_create_qp(struct rdma_cm_id *id);

/*
 * Each gives the id a QP first. The second returns the id of the listener's next request, on the
 * listener's channel.
 */
void id_connect(struct rdma_cm_id *id);
struct rdma_cm_id *id_next_request(struct rdma_cm_id *listener);

struct call {
	struct rdma_cm_id *client;
	struct rdma_cm_id *server;
};

struct call call_establish(struct rdma_cm_id *listener, struct rdma_cm_id *client);

/* Sends a pattern, and gives the completion's status. */
enum ibv_wc_status id_send(struct rdma_cm_id *id);
void assert_received(struct rdma_cm_id *id);

/* Gives the host's live runs a fault, which lasts until the test ends. */
void host_inject(const char *ip, const char *spec);

/* Another run of TEST_MODEL, which listens on the wildcard at PORT and then takes orders. */
struct peer {
	struct child *child;
	pid_t pid;
};

enum order {
	ORDER_ACCEPT,
	ORDER_CALL_AND_SEND, /* to HOST */
	ORDER_RECEIVE,
};

struct peer peer_start(const char *run_options);
void peer_order(struct peer peer, enum order order);
void peer_await(struct peer peer);

/* It exits, and tidies up nothing. */
void peer_exit(struct peer peer);
void peer_kill(struct peer peer);

/* A connection to it. */
struct rdma_cm_id *peer_call(struct peer peer, const char *ip);
