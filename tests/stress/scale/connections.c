/*
 * A set of QPs that rdma_cm connects. The follower requests all connections at once, far beyond any
 * backlog.
 */
#include <arpa/inet.h>
#include <rdma/rdma_cma.h>

#include "figures.h"
#include "pair/must.h"
#include "qp_set.h"

enum {
	PORT = 7471,
	RESOLVE_MS = 10000,
	RETRIES = 7,
};

struct exchange {
	struct qp_set set;
	struct rdma_event_channel *channel;
	struct rdma_cm_id **ids; /* by member */
	uint32_t established;
	uint32_t disconnected;
};

static void must_work(int result, const char *call)
{
	if (result)
		err(EXIT_FAILURE, "%s", call);
}

static void equip(struct exchange *exchange, struct rdma_cm_id *id, uint32_t index)
{
	struct endpoint *member = &exchange->set.members[index];
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RC,
		.send_cq = member->cq,
		.recv_cq = member->cq,
		.cap = { QP_SET_DEPTH, QP_SET_DEPTH, 1, 1, 0 },
	};

	must_work(rdma_create_qp(id, member->pd, &attr), "rdma_create_qp");
	member->qp = id->qp;
	exchange->ids[index] = id;
}

static void call(struct exchange *exchange, struct rdma_cm_id *id)
{
	uint32_t index = (uint32_t)((struct rdma_cm_id **)id->context - exchange->ids);
	struct rdma_conn_param terms = { .private_data = &index,
					 .private_data_len = sizeof(index),
					 .retry_count = RETRIES,
					 .rnr_retry_count = RETRIES };

	equip(exchange, id, index);
	must_work(rdma_connect(id, &terms), "rdma_connect");
}

static void answer(struct exchange *exchange, const struct rdma_cm_event *request)
{
	struct rdma_conn_param terms = { .rnr_retry_count = RETRIES };
	uint32_t index;

	memcpy(&index, request->param.conn.private_data, sizeof(index));
	if (index >= exchange->set.workload->count || exchange->ids[index])
		errx(EXIT_FAILURE, "connection %u was not due", index);
	equip(exchange, request->id, index);
	must_work(rdma_accept(request->id, &terms), "rdma_accept");
}

static void handle_event(struct exchange *exchange)
{
	struct rdma_cm_event *event;

	must_work(rdma_get_cm_event(exchange->channel, &event), "rdma_get_cm_event");
	if (event->status)
		errx(EXIT_FAILURE, "%s with status %d, after %u connections",
		     rdma_event_str(event->event), event->status, exchange->established);
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		must_work(rdma_resolve_route(event->id, RESOLVE_MS), "rdma_resolve_route");
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		call(exchange, event->id);
		break;
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		answer(exchange, event);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		exchange->established++;
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		if (exchange->set.workload->pair->leads)
			must_work(rdma_disconnect(event->id), "rdma_disconnect");
		exchange->disconnected++;
		break;
	case RDMA_CM_EVENT_TIMEWAIT_EXIT:
		break;
	default:
		errx(EXIT_FAILURE, "%s was not due", rdma_event_str(event->event));
	}
	rdma_ack_cm_event(event);
}

static struct rdma_cm_id *new_id(struct exchange *exchange, void *context)
{
	struct rdma_cm_id *id;

	must_work(rdma_create_id(exchange->channel, &id, context, RDMA_PS_TCP), "rdma_create_id");
	return id;
}

static void connect_all(struct exchange *exchange)
{
	const struct workload *workload = exchange->set.workload;
	struct sockaddr_in leader = { .sin_family = AF_INET, .sin_port = htons(PORT) };
	struct rdma_cm_id *listener = NULL;

	if (inet_pton(AF_INET, workload->leader_ip, &leader.sin_addr) != 1)
		errx(EXIT_FAILURE, "'%s' is no IPv4 address", workload->leader_ip);
	if (workload->pair->leads) {
		listener = new_id(exchange, NULL);
		must_work(rdma_bind_addr(listener, (struct sockaddr *)&leader), "rdma_bind_addr");
		must_work(rdma_listen(listener, 0), "rdma_listen");
	}
	pair_sync(workload->pair);
	for (uint32_t i = 0; !listener && i < workload->count; i++)
		must_work(rdma_resolve_addr(new_id(exchange, &exchange->ids[i]), NULL,
					    (struct sockaddr *)&leader, RESOLVE_MS),
			  "rdma_resolve_addr");
	while (exchange->established < workload->count)
		handle_event(exchange);
	if (listener)
		must_work(rdma_destroy_id(listener), "rdma_destroy_id");
}

static void disconnect_all(struct exchange *exchange)
{
	const struct workload *workload = exchange->set.workload;

	for (uint32_t i = 0; !workload->pair->leads && i < workload->count; i++)
		must_work(rdma_disconnect(exchange->ids[i]), "rdma_disconnect");
	while (exchange->disconnected < workload->count)
		handle_event(exchange);
	pair_sync(workload->pair);
	for (uint32_t i = 0; i < workload->count; i++) {
		rdma_destroy_qp(exchange->ids[i]);
		must_work(rdma_destroy_id(exchange->ids[i]), "rdma_destroy_id");
	}
}

void load_connections(const struct workload *workload)
{
	struct ibv_context **contexts = must_exist(rdma_get_devices(NULL), "rdma_get_devices");
	struct exchange exchange = {
		.set = { .workload = workload,
			 .qps_per_cq = QP_SET_QPS_PER_SHARED_CQ,
			 .write_bytes = QP_SET_SHORT_WRITE_BYTES },
		.channel = must_exist(rdma_create_event_channel(), "rdma_create_event_channel"),
		.ids = must_exist(calloc(workload->count, sizeof(void *)), "calloc"),
	};

	qp_set_open(&exchange.set, contexts[0]);
	connect_all(&exchange);
	figures_end_step("create");
	qp_set_exchange(&exchange.set);
	disconnect_all(&exchange);
	rdma_destroy_event_channel(exchange.channel);
	rdma_free_devices(contexts);
	free(exchange.ids);
	qp_set_close(&exchange.set);
}
