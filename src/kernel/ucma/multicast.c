/*
 * Multicast groups. No subnet manager keeps them: every process derives the same MGID from a
 * group's address, and the same MLID from the MGID. Attaching a QP is what makes a member.
 */
#include <stdlib.h>

#include "kernel/ucma/commands.h"
#include "transport/ud/address_vector.h"
#include "util/entropy.h"
#include "util/id_table.h"

enum {
	MEMBERSHIP_LIMIT = 1 << 20,
	MULTICAST_LID_COUNT = 0x3fff,
	MULTICAST_QPN = 0xffffff,

	/* An MGID starts with ff, flags and scope, a signature and the P_Key. */
	MGID_LINK_LOCAL = 0xff12,
	MGID_SCOPE = 0x000f,
	SIGNATURE_IPV4 = 0x401b,
	SIGNATURE_IPV6 = 0x601b,
	SIGNATURE_ASSIGNED = 0xa01b,
	IPV4_GROUP_MASK = 0x0fffffff,
};

static struct id_table memberships;

static bool is_assigned_mgid(const struct in6_addr *address)
{
	return (ntohs(address->s6_addr16[0]) | MGID_SCOPE) == (MGID_LINK_LOCAL | MGID_SCOPE) &&
	       ntohs(address->s6_addr16[1]) == SIGNATURE_ASSIGNED;
}

/* As IP over InfiniBand maps them, but with a signature that keeps UDP's port space apart. */
static struct in6_addr mgid_for(const struct cm_id *id, const struct in6_addr *group)
{
	uint16_t signature = ip_is_v4(group) ? SIGNATURE_IPV4 : SIGNATURE_IPV6;
	struct in6_addr mgid = *group;

	if (is_assigned_mgid(group))
		return mgid;
	if (id->port_space == RDMA_PS_UDP)
		signature = (signature & 0xff00) | 0x01;
	if (ip_is_wildcard(group)) {
		/* The wildcard asks for a new group. */
		uint64_t unique = entropy_draw();

		signature = SIGNATURE_ASSIGNED;
		memcpy(&mgid.s6_addr32[2], &unique, sizeof(unique));
	} else if (ip_is_v4(group)) {
		mgid.s6_addr32[2] = 0;
		mgid.s6_addr32[3] &= htonl(IPV4_GROUP_MASK);
	}
	mgid.s6_addr16[0] = htons(MGID_LINK_LOCAL);
	mgid.s6_addr16[1] = htons(signature);
	mgid.s6_addr16[2] = htons(id->device->identity.pkey);
	return mgid;
}

static void describe_group(const struct cm_id *id, const struct in6_addr *group,
			   struct rdma_ucm_ud_param *param)
{
	struct cm_path path = cm_device_path(id->device, &id->source.ip, &id->source.ip);
	struct in6_addr mgid = mgid_for(id, group);

	memcpy(path.remote_gid, &mgid, sizeof(path.remote_gid));
	path.remote_lid = UD_FIRST_MULTICAST_LID + ip_hash(&mgid) % MULTICAST_LID_COUNT;
	path.is_subnet_local = false; /* its packets always have a GRH */
	param->ah_attr = cm_device_address_vector(id->device, &path);
	param->qp_num = MULTICAST_QPN;
	param->qkey = cm_id_qkey(id);
}

static int check_may_join(const struct cm_id *id)
{
	if (!id->device || (id->state != ID_BOUND && id->state != ID_ADDRESS_RESOLVED))
		return refuse_state(id, "join a group");
	if (id->qp_type != IBV_QPT_UD)
		return refuse(EINVAL, "only a datagram id can join a group");
	return ucma_require_datagrams(id->device);
}

int ucma_join(struct ucma_call *call)
{
	struct cm_id *id = call->id;
	struct cm_membership *membership;
	struct cm_notice *notice;
	struct cm_address group;
	int err = cm_address_read(&call->in.join.addr, &group);

	if (!err)
		err = check_may_join(id);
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
	notice = cm_post(id, UCMA_MULTICAST_JOIN, 0);
	if (!notice) {
		cm_membership_destroy(membership);
		return -ENOMEM;
	}
	notice->membership = membership;
	notice->event.uid = call->in.join.uid;
	notice->event.id = membership->handle;
	describe_group(id, &group.ip, &notice->event.param.ud);
	call->out.handle = membership->handle;
	return 0;
}

void cm_membership_destroy(struct cm_membership *membership)
{
	list_for_each(node, &membership->id->events) {
		struct cm_notice *notice = container_of(node, struct cm_notice, in_id);

		if (notice->membership == membership)
			cm_notice_free(notice);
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
