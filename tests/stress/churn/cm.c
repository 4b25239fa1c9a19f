/* Connecting a session's QP through rdma_cm. The follower listens, on a port that it is given. */
#include <arpa/inet.h>
#include <errno.h>
#include <rdma/rdma_cma.h>

#include "pair/must.h"
#include "session.h"

enum {
	RESOLVE_MS = 2000,
	RETRIES = 7,
	READS_IN_FLIGHT = 16,
};

static void must_work(int result, const char *call)
{
	must_succeed(result ? errno : 0, call);
}

static struct sockaddr_in address_of(unsigned host, uint16_t port)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = port };

	inet_pton(AF_INET, host_address(host), &address.sin_addr);
	return address;
}

static struct rdma_cm_id *listen_at(struct rdma_event_channel *channel, unsigned host)
{
	struct sockaddr_in address = address_of(host, 0);
	struct rdma_cm_id *id;

	must_work(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP), "rdma_create_id");
	must_work(rdma_bind_addr(id, (struct sockaddr *)&address), "rdma_bind_addr");
	must_work(rdma_listen(id, 1), "rdma_listen");
	return id;
}

/* A listener that stays keeps librdmacm's own context open, and so the process's counts steady. */
void cm_warm_up(unsigned host)
{
	listen_at(must_exist(rdma_create_event_channel(), "an event channel"), host);
}

static struct rdma_cm_event take_event(struct session *session)
{
	struct rdma_cm_event *event;
	struct rdma_cm_event copy;

	must_work(rdma_get_cm_event(session->cm_channel, &event), "rdma_get_cm_event");
	copy = *event;
	must_work(rdma_ack_cm_event(event), "rdma_ack_cm_event");
	if (copy.event == RDMA_CM_EVENT_CONNECT_REQUEST && session->cm_id)
		errx(EXIT_FAILURE, "a second connection request came");
	if (copy.event == RDMA_CM_EVENT_CONNECT_REQUEST)
		session->cm_id = copy.id;
	return copy;
}

static void expect_event(struct session *session, enum rdma_cm_event_type type)
{
	struct rdma_cm_event event;

	session_await_readable(session, session->cm_channel->fd, rdma_event_str(type));
	event = take_event(session);
	if (event.event == type)
		return;
	session_check_failure(session, event.status == -ETIMEDOUT, rdma_event_str(event.event),
			      event.status);
	longjmp(session->escape, ESCAPE_LEFT_ALONE);
}

/* The connection may have ended before its event has been read. */
static void check_call(struct session *session, int result, const char *call)
{
	if (!result)
		return;
	session_check_failure(session, false, call, errno);
	longjmp(session->escape, ESCAPE_LEFT_ALONE);
}

static void ready_qp(struct session *session)
{
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++) {
		struct ibv_qp_attr attr = { .qp_state = state };
		int mask;

		check_call(session, rdma_init_qp_attr(session->cm_id, &attr, &mask),
			   "rdma_init_qp_attr");
		endpoint_enter(&session->endpoint, state, &attr, mask);
	}
}

static struct rdma_conn_param terms_of(const struct session *session)
{
	return (struct rdma_conn_param){
		.responder_resources = READS_IN_FLIGHT,
		.initiator_depth = READS_IN_FLIGHT,
		.retry_count = RETRIES,
		.rnr_retry_count = RETRIES,
		.qp_num = session->endpoint.qp->qp_num,
	};
}

static void call(struct session *session)
{
	struct rdma_conn_param terms = terms_of(session);
	struct sockaddr_in address;

	session_meet(session);
	address = address_of(session->peer.host, session->peer.cm_port);
	must_work(rdma_create_id(session->cm_channel, &session->cm_id, NULL, RDMA_PS_TCP),
		  "rdma_create_id");
	must_work(rdma_resolve_addr(session->cm_id, NULL, (struct sockaddr *)&address, RESOLVE_MS),
		  "rdma_resolve_addr");
	expect_event(session, RDMA_CM_EVENT_ADDR_RESOLVED);
	must_work(rdma_resolve_route(session->cm_id, RESOLVE_MS), "rdma_resolve_route");
	expect_event(session, RDMA_CM_EVENT_ROUTE_RESOLVED);
	must_work(rdma_connect(session->cm_id, &terms), "rdma_connect");
	expect_event(session, RDMA_CM_EVENT_CONNECT_RESPONSE);
	ready_qp(session);
	check_call(session, rdma_establish(session->cm_id), "rdma_establish");
}

static void answer(struct session *session)
{
	struct rdma_conn_param terms = terms_of(session);

	session->cm_listener = listen_at(session->cm_channel, session->note.host);
	session->note.cm_port = rdma_get_src_port(session->cm_listener);
	session_meet(session);
	expect_event(session, RDMA_CM_EVENT_CONNECT_REQUEST);
	ready_qp(session);
	check_call(session, rdma_accept(session->cm_id, &terms), "rdma_accept");
	expect_event(session, RDMA_CM_EVENT_ESTABLISHED);
}

void cm_connect(struct session *session)
{
	session->cm_channel = must_exist(rdma_create_event_channel(), "an event channel");
	if (session->pair.leads)
		call(session);
	else
		answer(session);
	session->is_cm_established = true;
	board->tallies[TALLY_CM_SESSIONS] += session->pair.leads;
}

void cm_disconnect(struct session *session)
{
	session->is_cm_established = false;
	if (!session->pair.leads)
		expect_event(session, RDMA_CM_EVENT_DISCONNECTED);
	check_call(session, rdma_disconnect(session->cm_id), "rdma_disconnect");
	if (session->pair.leads)
		expect_event(session, RDMA_CM_EVENT_DISCONNECTED);
	session_meet(session);
}

/* Only the local link reveals a death. A peer that destroyed its id first may have lost the DREQ.
 */
void cm_expect_news_of_death(struct session *session)
{
	enum rdma_cm_event_type event;

	if (board->is_udp)
		return;
	session_await(session, "the peer's connection to end");
	while (!session_rest(session, session->cm_channel->fd, NEVER_NS))
		if (board->seats[session->peer.seat].is_tidying_up)
			return;
	event = take_event(session).event;
	if (event != RDMA_CM_EVENT_DISCONNECTED && event != RDMA_CM_EVENT_REJECTED)
		errx(EXIT_FAILURE, "the peer's death gave %s", rdma_event_str(event));
}

void cm_close(struct session *session)
{
	if (session->cm_id)
		must_work(rdma_destroy_id(session->cm_id), "rdma_destroy_id");
	if (session->cm_listener)
		must_work(rdma_destroy_id(session->cm_listener), "rdma_destroy_id");
	if (session->cm_channel)
		rdma_destroy_event_channel(session->cm_channel);
}
