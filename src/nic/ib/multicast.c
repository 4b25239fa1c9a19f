/*
 * Multicast. As a switch would, the fabric sends a copy to each process that has joined a LID. That
 * process then picks a group by the GID, and gives the datagram to each of its QPs.
 */
#include <endian.h>
#include <stdlib.h>

#include "link/group.h"
#include "nic/ib/device.h"
#include "nic/ib/port/lid.h"
#include "util/log.h"

/* A member's number is its LID, then its slot. */
enum {
	MEMBER_LID = 0xffff00,
	MEMBER_SLOT = 0xff,
};

static struct ib_mcast *group_from(struct list *node)
{
	return container_of(node, struct ib_mcast, in_bucket);
}

static struct list *bucket_for(struct ib_device *device, uint16_t lid)
{
	return &device->groups[lid % IB_MCAST_BUCKETS];
}

static bool has_gid(const struct ib_mcast *group, const union ibv_gid *gid)
{
	return memcmp(group->name.gid.raw, gid->raw, sizeof(gid->raw)) == 0;
}

struct ib_mcast *ib_find_mcast(struct ib_device *device, const struct nic_group *name)
{
	list_for_each(node, bucket_for(device, name->lid))
		if (group_from(node)->name.lid == name->lid &&
		    has_gid(group_from(node), &name->gid))
			return group_from(node);
	return NULL;
}

static struct list *gid_bucket_for(struct ib_device *device, const union ibv_gid *gid)
{
	uint64_t folded = be64toh(gid->global.subnet_prefix ^ gid->global.interface_id);

	return &device->groups_by_gid[hash_bits(folded, IB_MCAST_BUCKET_BITS)];
}

static bool knows_gid(struct ib_device *device, const union ibv_gid *gid)
{
	list_for_each(node, gid_bucket_for(device, gid))
		if (has_gid(container_of(node, struct ib_mcast, in_gid_bucket), gid))
			return true;
	return false;
}

static bool knows_lid(struct ib_device *device, uint16_t lid)
{
	list_for_each(node, bucket_for(device, lid))
		if (group_from(node)->name.lid == lid)
			return true;
	return false;
}

static struct group_member membership(const struct ib_device *device, uint16_t group_lid)
{
	const struct port *port = &device->port.port;

	return (struct group_member){
		group_lid, field_prep(MEMBER_LID, ib_lid_of_address(&port->address)) | port->slot
	};
}

bool ib_find_member(struct ib_device *device, uint16_t group_lid, uint32_t *next,
		    struct fabric_address *address, unsigned *slot)
{
	const struct port *port = &device->port.port;
	struct group_member found = { group_lid, *next };
	uint32_t last = MEMBER_LID | MEMBER_SLOT;

	/* Over UDP other hosts are out of reach, even those that share the fabric's directory. */
	if (port->udp) {
		last = membership(device, group_lid).number | MEMBER_SLOT;
		found.number = MAX_OF(found.number, last & MEMBER_LID);
	}
	if (!group_find_next(&device->port.port, &found) || found.number > last)
		return false;
	*next = found.number;
	*address = ib_address_of_lid(port->address.network,
				     (uint16_t)field_get(MEMBER_LID, found.number));
	*slot = found.number & MEMBER_SLOT;
	return true;
}

static int add_group(struct ib_device *device, const struct nic_group *name,
		     struct ib_mcast **added)
{
	struct ib_mcast *group;
	int err;

	if (knows_gid(device, &name->gid))
		return refuse(EINVAL, "that multicast GID already goes with another LID than %#x",
			      name->lid);
	if (device->group_count == device->limits.max_mcast_grp)
		return refuse(ENOMEM, "no room for another multicast group: the limit is %d",
			      device->limits.max_mcast_grp);
	group = calloc(1, sizeof(*group) +
				  device->limits.max_mcast_qp_attach * sizeof(struct ib_qp *));
	err = group ? group_join(&device->port.port, membership(device, name->lid)) : -ENOMEM;
	if (err) {
		free(group);
		return err;
	}
	group->name = *name;
	list_append(bucket_for(device, name->lid), &group->in_bucket);
	list_append(gid_bucket_for(device, &name->gid), &group->in_gid_bucket);
	device->group_count++;
	*added = group;
	return 0;
}

/* Returns whether the QP was in the group. The group goes with its last QP. */
static bool remove_qp(struct ib_mcast *group, struct ib_qp *qp)
{
	struct ib_device *device = qp->device;
	unsigned place = 0;

	while (place < group->qp_count && group->qps[place] != qp)
		place++;
	if (place == group->qp_count)
		return false;
	group->qps[place] = group->qps[--group->qp_count];
	qp->group_count--;
	if (group->qp_count)
		return true;
	list_remove(&group->in_bucket);
	list_remove(&group->in_gid_bucket);
	device->group_count--;
	if (!knows_lid(device, group->name.lid))
		group_leave(&device->port.port, membership(device, group->name.lid));
	free(group);
	return true;
}

int ib_attach_group(struct nic_qp *base, const struct nic_group *name)
{
	struct ib_qp *qp = ib_qp_of(base);
	struct ib_mcast *group = ib_find_mcast(qp->device, name);
	int err;

	for (unsigned i = 0; group && i < group->qp_count; i++)
		if (group->qps[i] == qp)
			return -EEXIST;
	if (qp->state == IBV_QPS_RESET)
		return refuse(EINVAL, "QP %u cannot join a multicast group in RESET", base->qpn);
	ib_port_catch_up(&qp->device->port);
	err = group ? 0 : add_group(qp->device, name, &group);
	if (err)
		return err;
	if (group->qp_count == qp->device->limits.max_mcast_qp_attach)
		return refuse(ENOMEM, "a multicast group has room for %d QPs",
			      qp->device->limits.max_mcast_qp_attach);
	group->qps[group->qp_count++] = qp;
	qp->group_count++;
	return 0;
}

int ib_detach_group(struct nic_qp *base, const struct nic_group *name)
{
	struct ib_qp *qp = ib_qp_of(base);
	struct ib_mcast *group = ib_find_mcast(qp->device, name);

	ib_port_catch_up(&qp->device->port);
	if (!group || !remove_qp(group, qp))
		return refuse(EINVAL, "QP %u is in no such group with LID %#x", base->qpn,
			      name->lid);
	return 0;
}

void ib_detach_all_groups(struct ib_qp *qp)
{
	for (size_t i = 0; qp->group_count && i < IB_MCAST_BUCKETS; i++)
		list_for_each(node, &qp->device->groups[i])
			remove_qp(group_from(node), qp);
}
