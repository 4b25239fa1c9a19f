/*
 * Multicast groups. There is no subnet manager: every process derives the same MGID from a group's
 * IP address, and the same MLID from the MGID. Only attaching a QP makes it receive the group's
 * traffic.
 */
#include <stdlib.h>

#include "kernel/ucma/commands.h"
#include "nic/rocev2/address.h"
#include "util/entropy.h"
#include "util/id_table.h"

enum {
	MEMBERSHIP_LIMIT = 1 << 20,
	MULTICAST_QPN = 0xffffff,

	/* An MGID starts with ff, flags and scope, a signature and the P_Key. */
	MGID_LINK_LOCAL = 0xff12,
	MGID_SCOPE = 0x000f,
	SIGNATURE_IPV4 = 0x401b,
	SIGNATURE_IPV6 = 0x601b,
	SIGNATURE_ASSIGNED = 0xa01b,
	IPV4_MCAST_MASK = 0x0fffffff,
};

static struct id_table memberships;

static bool is_assigned_mgid(const struct in6_addr *address)
{
	return (ntohs(address->s6_addr16[0]) | MGID_SCOPE) == (MGID_LINK_LOCAL | MGID_SCOPE) &&
	       ntohs(address->s6_addr16[1]) == SIGNATURE_ASSIGNED;
}

/*
 * On RoCE v2 an MGID is the IP address itself. Elsewhere it is mapped as IPoIB does, but with
 * another signature for RDMA_PS_UDP.
 */
static struct in6_addr mgid_for(const struct cm_id *id, const struct in6_addr *mcast_addr)
{
	uint16_t signature = ip_is_v4(mcast_addr) ? SIGNATURE_IPV4 : SIGNATURE_IPV6;
	struct in6_addr mgid = *mcast_addr;

	if (is_assigned_mgid(mcast_addr) ||
	    id->device->identity.link_layer == IBV_LINK_LAYER_ETHERNET)
		return mgid;
	if (id->port_space == RDMA_PS_UDP)
		signature = (signature & 0xff00) | 0x01;
	if (ip_is_wildcard(mcast_addr)) {
		/* The wildcard asks for a new group. */
		uint64_t unique = entropy_draw();

		signature = SIGNATURE_ASSIGNED;
		memcpy(&mgid.s6_addr32[2], &unique, sizeof(unique));
	} else if (ip_is_v4(mcast_addr)) {
		mgid.s6_addr32[2] = 0;
		mgid.s6_addr32[3] &= htonl(IPV4_MCAST_MASK);
	}
	mgid.s6_addr16[0] = htons(MGID_LINK_LOCAL);
	mgid.s6_addr16[1] = htons(signature);
	mgid.s6_addr16[2] = htons(id->device->identity.pkey);
	return mgid;
}

static void describe_mcast(const struct cm_id *id, const struct in6_addr *mcast_addr,
			   struct rdma_ucm_ud_param *param)
{
	struct cm_path path = cm_device_path(id->device, &id->source.ip, &id->source.ip);
	struct in6_addr mgid = mgid_for(id, mcast_addr);

	memcpy(path.remote_gid, &mgid, sizeof(path.remote_gid));
	path.remote_lid = roce_multicast_lid(&mgid);
	path.is_subnet_local = false; /* its packets always have a GRH */
	param->ah_attr = cm_device_address_vector(id->device, &path);
	param->qp_num = MULTICAST_QPN;
	param->qkey = cm_id_qkey(id);
}

static int check_may_join(const struct cm_id *id, const struct in6_addr *group)
{
	if (!id->device || (id->state != ID_BOUND && id->state != ID_ADDRESS_RESOLVED))
		return refuse_state(id, "join a group");
	if (id->qp_type != IBV_QPT_UD)
		return refuse(EINVAL, "only a datagram id can join a group");
	if (ucma_require_datagrams(id->device))
		return -EOPNOTSUPP;
	if (id->device->identity.link_layer == IBV_LINK_LAYER_ETHERNET && !ip_is_multicast(group))
		return refuse(EINVAL, "on RoCE, a group needs a multicast IP address");
	return 0;
}

int ucma_join(struct ucma_call *call)
{
	struct cm_id *id = call->id;
	struct cm_membership *membership;
	struct ucma_event *uevent;
	struct cm_address mcast_addr;
	int err = cm_address_read(&call->in.join.addr, &mcast_addr);

	if (!err)
		err = check_may_join(id, &mcast_addr.ip);
	if (err)
		return err;
	membership = calloc(1, sizeof(*membership));
	if (!membership ||
	    id_table_add(&memberships, membership, MEMBERSHIP_LIMIT, &membership->handle)) {
		free(membership);
		return -ENOMEM;
	}
	membership->id = id;
	list_append(&id->memberships, &membership->in_id);
	uevent = cm_post(id, UCMA_MULTICAST_JOIN, 0);
	if (!uevent) {
		cm_membership_destroy(membership);
		return -ENOMEM;
	}
	uevent->membership = membership;
	uevent->event.uid = call->in.join.uid;
	uevent->event.id = membership->handle;
	describe_mcast(id, &mcast_addr.ip, &uevent->event.param.ud);
	call->out.handle = membership->handle;
	return 0;
}

void cm_membership_destroy(struct cm_membership *membership)
{
	list_for_each(node, &membership->id->events) {
		struct ucma_event *uevent = container_of(node, struct ucma_event, in_id);

		if (uevent->membership == membership)
			ucma_event_free(uevent);
	}
	list_remove(&membership->in_id);
	id_table_remove(&memberships, membership->handle);
	free(membership);
}

int ucma_leave(struct ucma_call *call)
{
	struct cm_membership *membership = id_table_find(&memberships, call->in.destroy.id);

	if (!membership || membership->id->channel != call->channel)
		return refuse(membership ? EINVAL : ENOENT, "this channel has no membership %u",
			      call->in.destroy.id);
	call->out.events_reported = membership->events_reported;
	cm_membership_destroy(membership);
	return 0;
}

void cm_memberships_forget_all(void)
{
	id_table_free(&memberships);
}
