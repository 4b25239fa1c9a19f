/* Multicast groups. Each one that a QP is attached to counts as a user of that QP. */
#include <string.h>

#include "kernel/features.h"
#include "kernel/uverbs/commands.h"
#include "nic/rocev2/address.h"
#include "util/ip.h"

enum {
	MULTICAST_GID_PREFIX = 0xff,
	FIRST_MULTICAST_LID = 0xc000,
	PERMISSIVE_LID = 0xffff,
};

static_assert(sizeof(struct ib_uverbs_attach_mcast) == sizeof(struct ib_uverbs_detach_mcast),
	      "one layout serves both commands");

/* On Ethernet the program's LID is ignored. */
static int name_ethernet_group(struct nic_mcast *mcast)
{
	const struct in6_addr group = ip_from_gid(mcast->gid.raw);

	mcast->lid = roce_multicast_lid(&group);
	if (!ip_is_multicast(&group))
		return refuse(
			EINVAL,
			"a group needs a GID from ff00::, or a mapped IPv4 multicast address");
	return 0;
}

static int read_request(const struct command *command, struct object **qp, struct nic_mcast *mcast)
{
	const struct ib_uverbs_attach_mcast *request = command->request;

	if (!features_require(command->context->config, NIC_FEATURE_MULTICAST))
		return refuse(EOPNOTSUPP, "%s has no multicast", command->context->config->name);
	*qp = object_find(command->context, &qp_type, request->qp_handle);
	if (!*qp)
		return -EINVAL;
	if ((*qp)->qp->type != IBV_QPT_UD)
		return refuse(EINVAL, "only a UD QP can be in a multicast group");
	memcpy(mcast->gid.raw, request->gid, sizeof(request->gid));
	if (command->context->identity.link_layer == IBV_LINK_LAYER_ETHERNET)
		return name_ethernet_group(mcast);
	if (request->gid[0] != MULTICAST_GID_PREFIX || request->mlid < FIRST_MULTICAST_LID ||
	    request->mlid == PERMISSIVE_LID)
		return refuse(
			EINVAL,
			"a group needs a GID from ff00:: and a LID from 0xc000 to 0xfffe, not "
			"%02x%02x:: and %#x",
			request->gid[0], request->gid[1], request->mlid);
	mcast->lid = request->mlid;
	return 0;
}

int command_attach_mcast(struct command *command)
{
	struct nic_mcast mcast;
	struct object *qp;
	int err = read_request(command, &qp, &mcast);

	if (!err)
		err = qp->driver->attach_mcast(qp->qp, &mcast);
	if (!err)
		qp->users++;
	return err == -EEXIST ? 0 : err;
}

int command_detach_mcast(struct command *command)
{
	struct nic_mcast mcast;
	struct object *qp;
	int err = read_request(command, &qp, &mcast);

	if (!err)
		err = qp->driver->detach_mcast(qp->qp, &mcast);
	if (!err)
		qp->users--;
	return err;
}
