/* An id's route and QP attributes, in the forms that librdmacm asks for. */
#include "kernel/fs/device_node.h"
#include "kernel/ucma/commands.h"
#include "util/verb_names.h"

enum {
	SELECTOR_EXACTLY = 2
};

static void describe_path(const struct cm_path *path, struct ib_user_path_rec *record)
{
	record->dlid = htons(path->remote_lid);
	record->slid = htons(path->local_lid);
	record->flow_label = htonl(path->flow_label);
	record->reversible = true;
	record->numb_path = 1;
	record->hop_limit = path->hop_limit;
	record->traffic_class = path->traffic_class;
	record->sl = path->service_level;
	record->mtu_selector = SELECTOR_EXACTLY;
	record->mtu = path->mtu;
	record->rate_selector = SELECTOR_EXACTLY;
	record->rate = path->rate;
	/* The ACK timeout is twice the packet lifetime, and both are powers of two. */
	record->packet_life_time_selector = SELECTOR_EXACTLY;
	record->packet_life_time = path->ack_timeout ? path->ack_timeout - 1 : 0;
}

int ucma_query_route(struct ucma_call *call)
{
	struct rdma_ucm_query_route_resp *reply = &call->out.route;
	struct ib_user_path_rec *record = &reply->ib_route[0];
	const struct cm_id *id = call->id;
	struct cm_path path = id->path;

	cm_address_write(&id->source, &reply->src_addr);
	cm_address_write(&id->destination, &reply->dst_addr);
	if (!id->device)
		return 0;
	reply->node_guid = htobe64(id->device->identity.node_guid);
	reply->ibdev_index = id->device->config->position;
	reply->port_num = ONLY_PORT;
	if (id->state < ID_ADDRESS_RESOLVED)
		path = cm_device_path(id->device, &id->source.ip, &id->source.ip);
	else
		memcpy(record->dgid, path.remote_gid, sizeof(record->dgid));
	memcpy(record->sgid, path.local_gid, sizeof(record->sgid));
	record->pkey = htons(path.pkey);
	if (id->state >= ID_ROUTE_RESOLVED) {
		reply->num_paths = 1;
		describe_path(&path, record);
	}
	return 0;
}

static void describe_init(const struct cm_id *id, struct ib_uverbs_qp_attr *attr)
{
	attr->qp_attr_mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT;
	attr->port_num = ONLY_PORT;
	if (id->qp_type == IBV_QPT_UD) {
		attr->qp_attr_mask |= IBV_QP_QKEY;
		attr->qkey = cm_id_qkey(id);
		return;
	}
	attr->qp_attr_mask |= IBV_QP_ACCESS_FLAGS;
	if (id->connection)
		attr->qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
	if (id->connection && id->qp_params.responder_resources)
		attr->qp_access_flags |= IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
}

/* Linux leaves min_rnr_timer 0, which is the longest wait. */
static void describe_rtr(const struct cm_id *id, struct ib_uverbs_qp_attr *attr)
{
	attr->qp_attr_mask =
		IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	attr->ah_attr = cm_device_address_vector(id->device, &id->path);
	attr->path_mtu = id->path.mtu;
	attr->dest_qp_num = id->connection->remote_qpn;
	attr->rq_psn = id->qp_params.rq_psn;
	if (id->qp_type == IBV_QPT_RC) {
		attr->qp_attr_mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
		attr->max_dest_rd_atomic = id->qp_params.responder_resources;
	}
}

static void describe_rts(const struct cm_id *id, struct ib_uverbs_qp_attr *attr)
{
	attr->qp_attr_mask = IBV_QP_STATE | IBV_QP_SQ_PSN;
	attr->sq_psn = id->qp_params.sq_psn;
	if (id->qp_type == IBV_QPT_RC) {
		attr->qp_attr_mask |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				      IBV_QP_MAX_QP_RD_ATOMIC;
		attr->timeout = id->has_ack_timeout ? id->ack_timeout : id->path.ack_timeout;
		attr->retry_cnt = id->qp_params.retry_count;
		attr->rnr_retry = id->qp_params.rnr_retry_count;
		attr->max_rd_atomic = id->qp_params.initiator_depth;
	}
}

int ucma_init_qp_attr(struct ucma_call *call)
{
	struct ib_uverbs_qp_attr *attr = &call->out.qp_attr;
	const struct cm_id *id = call->id;
	const struct cm_connection *connection = id->qp_type == IBV_QPT_UD ? NULL : id->connection;
	uint32_t state = call->in.qp_attr.qp_state;
	bool knows_peer = connection && connection->state != CM_REQ_SENT;

	if (!id->device || state > IBV_QPS_ERR ||
	    (connection && connection->state > CM_ESTABLISHED))
		return refuse_state(id, "describe a QP");
	attr->qp_state = state;
	if (!connection || state == IBV_QPS_INIT)
		describe_init(id, attr);
	else if (knows_peer && state == IBV_QPS_RTR)
		describe_rtr(id, attr);
	else if (knows_peer && state == IBV_QPS_RTS)
		describe_rts(id, attr);
	else
		return refuse(EINVAL, "rdma_cm id %u has no attributes for QP state %s", id->handle,
			      qp_state_name(state));
	return 0;
}
