/*
 * The commands that Linux added for AF_IB, supported here for IP addresses only. librdmacm uses
 * them only while it probes for AF_IB support, but during that probe its other threads do too.
 */
#include <infiniband/ib.h>
#include <infiniband/sa.h>

#include "kernel/ucma/commands.h"
#include "kernel/ucma/faults.h"

static int to_ip_address(const struct __kernel_sockaddr_storage *given, struct sockaddr_in6 *ip)
{
	memcpy(ip, given, sizeof(*ip));
	if (ip->sin6_family == AF_IB)
		return refuse(EOPNOTSUPP, "AF_IB addresses are not supported");
	return 0;
}

static int run_as(struct ucma_call *call, uint32_t number, int (*run)(struct ucma_call *call))
{
	int err = cm_faults_check(call, number);

	return err ? err : run(call);
}

/* librdmacm binds this address in every program. Its failure is normal, and so draws no note. */
static bool is_probe(const struct __kernel_sockaddr_storage *given)
{
	const struct sockaddr_ib probe = { .sib_family = AF_IB,
					   .sib_sid = htobe64((uint64_t)RDMA_PS_TCP << 16),
					   .sib_sid_mask = htobe64(~(uint64_t)UINT16_MAX) };

	return memcmp(given, &probe, sizeof(probe)) == 0;
}

int ucma_bind_any(struct ucma_call *call)
{
	const struct __kernel_sockaddr_storage *given = &call->in.bind_any.addr;
	struct rdma_ucm_bind_ip bind = { .id = call->in.bind_any.id };
	int err = is_probe(given) ? -EOPNOTSUPP : to_ip_address(given, &bind.addr);

	call->in.bind = bind;
	return err ? err : run_as(call, RDMA_USER_CM_CMD_BIND_IP, ucma_bind);
}

int ucma_resolve_any(struct ucma_call *call)
{
	const struct rdma_ucm_resolve_addr *given = &call->in.resolve_any;
	struct rdma_ucm_resolve_ip resolve = { .id = given->id, .timeout_ms = given->timeout_ms };
	int err = to_ip_address(&given->dst_addr, &resolve.dst_addr);

	if (!err && given->src_size)
		err = to_ip_address(&given->src_addr, &resolve.src_addr);
	call->in.resolve = resolve;
	return err ? err : run_as(call, RDMA_USER_CM_CMD_RESOLVE_IP, ucma_resolve_address);
}

int ucma_join_any(struct ucma_call *call)
{
	const struct rdma_ucm_join_mcast *given = &call->in.join_any;
	struct rdma_ucm_join_ip_mcast join = { .response = given->response,
					       .uid = given->uid,
					       .id = given->id };
	int err = to_ip_address(&given->addr, &join.addr);

	if (given->join_flags != RDMA_MC_JOIN_FLAG_FULLMEMBER)
		return refuse(EOPNOTSUPP, "only full members can join a group");
	call->in.join = join;
	return err ? err : run_as(call, RDMA_USER_CM_CMD_JOIN_IP_MCAST, ucma_join);
}

static uint16_t put_ip(struct __kernel_sockaddr_storage *to, const struct sockaddr_in6 *ip)
{
	memcpy(to, ip, sizeof(*ip));
	if (!ip->sin6_family)
		return 0;
	return ip->sin6_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(*ip);
}

static uint16_t put_gid(struct __kernel_sockaddr_storage *to, const uint8_t *gid, __be16 pkey)
{
	struct sockaddr_ib address = { .sib_family = AF_IB, .sib_pkey = pkey };

	memcpy(&address.sib_addr, gid, sizeof(address.sib_addr));
	memcpy(to, &address, sizeof(address));
	return sizeof(address);
}

static void put_path(struct rdma_ucm_query_path_resp *reply, const struct ib_user_path_rec *record)
{
	struct ibv_path_data data = {
		.flags = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL,
		.path = {
			.dlid = record->dlid,
			.slid = record->slid,
			.flowlabel_hoplimit = htonl(ntohl(record->flow_label) << 8 | record->hop_limit),
			.tclass = record->traffic_class,
			.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | record->numb_path,
			.pkey = record->pkey,
			.qosclass_sl = htons(record->sl),
			.mtu = record->mtu_selector << 6 | record->mtu,
			.rate = record->rate_selector << 6 | record->rate,
			.packetlifetime =
				record->packet_life_time_selector << 6 | record->packet_life_time,
		},
	};

	memcpy(&data.path.dgid, record->dgid, sizeof(record->dgid));
	memcpy(&data.path.sgid, record->sgid, sizeof(record->sgid));
	memcpy((char *)reply + sizeof(*reply), &data, sizeof(data));
}

int ucma_query_any(struct ucma_call *call)
{
	struct rdma_ucm_query_addr_resp *reply = &call->out.addresses;
	uint32_t option = call->in.query.option;
	struct rdma_ucm_query_route_resp route;
	const struct ib_user_path_rec *record = &route.ib_route[0];

	if (option > RDMA_USER_CM_QUERY_GID)
		return refuse(ENOSYS, "rdma_cm has no query %u", option);
	ucma_query_route(call);
	route = call->out.route;
	memset(&call->out, 0, sizeof(call->out));
	if (option == RDMA_USER_CM_QUERY_PATH) {
		struct rdma_ucm_query_path_resp *paths = (void *)&call->out;

		paths->num_paths = route.num_paths;
		if (route.num_paths)
			put_path(paths, record);
		return 0;
	}
	reply->node_guid = route.node_guid;
	reply->ibdev_index = route.ibdev_index;
	reply->port_num = route.port_num;
	reply->pkey = record->pkey;
	if (option == RDMA_USER_CM_QUERY_ADDR) {
		reply->src_size = put_ip(&reply->src_addr, &route.src_addr);
		reply->dst_size = put_ip(&reply->dst_addr, &route.dst_addr);
	} else {
		reply->src_size = put_gid(&reply->src_addr, record->sgid, record->pkey);
		reply->dst_size = put_gid(&reply->dst_addr, record->dgid, record->pkey);
	}
	return 0;
}
