/*
 * Multicast. Like a switch, the sender gives a copy to each process that has joined the multicast
 * LID. That process finds the group by its GID, and delivers the datagram to each attached QP.
 */
#include <endian.h>
#include <stdlib.h>

#include "link/mcast.h"
#include "nic/ib/device.h"
#include "nic/ib/port/lid.h"
#include "util/log.h"

/* A member's number (link/mcast.h) is its host's, then its process's slot. */
enum {
	SLOT_BITS = 8,
	MEMBER_SLOT = (1 << SLOT_BITS) - 1,
};

static struct ib_mcast *mcast_from(struct list *node)
{
	return container_of(node, struct ib_mcast, in_bucket);
}

static struct list *bucket_for(struct ib_device *device, uint16_t lid)
{
	return &device->mcasts[lid % IB_MCAST_BUCKETS];
}

static bool has_gid(const struct ib_mcast *mcast, const union ibv_gid *gid)
{
	return memcmp(mcast->name.gid.raw, gid->raw, sizeof(gid->raw)) == 0;
}

struct ib_mcast *ib_find_mcast(struct ib_device *device, const struct nic_mcast *name)
{
	list_for_each(node, bucket_for(device, name->lid))
		if (mcast_from(node)->name.lid == name->lid &&
		    has_gid(mcast_from(node), &name->gid))
			return mcast_from(node);
	return NULL;
}

static struct list *gid_bucket_for(struct ib_device *device, const union ibv_gid *gid)
{
	uint64_t folded = be64toh(gid->global.subnet_prefix ^ gid->global.interface_id);

	return &device->mcasts_by_gid[hash_bits(folded, IB_MCAST_BUCKET_BITS)];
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
		if (mcast_from(node)->name.lid == lid)
			return true;
	return false;
}

static struct mcast_member membership(const struct ib_device *device, uint16_t mlid)
{
	return (struct mcast_member){ mlid, device->traits->number_host(device) << SLOT_BITS |
						    device->port.port.slot };
}

bool ib_find_member(struct ib_device *device, uint16_t mlid, uint64_t *next,
		    struct fabric_address *address, unsigned *slot)
{
	struct mcast_member found = { mlid, *next };
	uint64_t last = MCAST_LAST_MEMBER;

	/* Over UDP, multicast reaches only this host, even if others share the fabric's directory.
	 */
	if (device->port.port.udp) {
		last = membership(device, mlid).number | MEMBER_SLOT;
		found.number = MAX_OF(found.number, last - MEMBER_SLOT);
	}
	if (!mcast_find_next(&device->port.port, &found) || found.number > last)
		return false;
	*next = found.number;
	*address = device->traits->locate_host(device, found.number >> SLOT_BITS);
	*slot = found.number & MEMBER_SLOT;
	return true;
}

static int add_mcast(struct ib_device *device, const struct nic_mcast *name,
		     struct ib_mcast **added)
{
	struct ib_mcast *mcast;
	int err;

	if (knows_gid(device, &name->gid))
		return refuse(EINVAL, "that multicast GID already goes with another LID than %#x",
			      name->lid);
	if (device->mcast_count == device->limits.max_mcast_grp)
		return refuse(ENOMEM, "no room for another multicast group: the limit is %d",
			      device->limits.max_mcast_grp);
	mcast = calloc(1, sizeof(*mcast) +
				  device->limits.max_mcast_qp_attach * sizeof(struct ib_qp *));
	err = mcast ? mcast_join(&device->port.port, membership(device, name->lid)) : -ENOMEM;
	if (err) {
		free(mcast);
		return err;
	}
	mcast->name = *name;
	list_append(bucket_for(device, name->lid), &mcast->in_bucket);
	list_append(gid_bucket_for(device, &name->gid), &mcast->in_gid_bucket);
	device->mcast_count++;
	*added = mcast;
	return 0;
}

/* Returns whether the QP was in the group. Removing the last QP frees the group. */
static bool remove_qp(struct ib_mcast *mcast, struct ib_qp *qp)
{
	struct ib_device *device = qp->device;
	unsigned place = 0;

	while (place < mcast->qp_count && mcast->qps[place] != qp)
		place++;
	if (place == mcast->qp_count)
		return false;
	mcast->qps[place] = mcast->qps[--mcast->qp_count];
	qp->mcast_count--;
	if (mcast->qp_count)
		return true;
	list_remove(&mcast->in_bucket);
	list_remove(&mcast->in_gid_bucket);
	device->mcast_count--;
	if (!knows_lid(device, mcast->name.lid))
		mcast_leave(&device->port.port, membership(device, mcast->name.lid));
	free(mcast);
	return true;
}

int ib_attach_mcast(struct nic_qp *base, const struct nic_mcast *name)
{
	struct ib_qp *qp = ib_qp_of(base);
	struct ib_mcast *mcast = ib_find_mcast(qp->device, name);
	int err;

	for (unsigned i = 0; mcast && i < mcast->qp_count; i++)
		if (mcast->qps[i] == qp)
			return -EEXIST;
	if (qp->state == IBV_QPS_RESET && qp->device->traits->refuses_mcast_in_reset)
		return refuse(EINVAL, "QP %u cannot join a multicast group in RESET", base->qpn);
	ib_port_catch_up(&qp->device->port);
	err = mcast ? 0 : add_mcast(qp->device, name, &mcast);
	if (err)
		return err;
	if (mcast->qp_count == qp->device->limits.max_mcast_qp_attach)
		return refuse(ENOMEM, "a multicast group has room for %d QPs",
			      qp->device->limits.max_mcast_qp_attach);
	mcast->qps[mcast->qp_count++] = qp;
	qp->mcast_count++;
	return 0;
}

int ib_detach_mcast(struct nic_qp *base, const struct nic_mcast *name)
{
	struct ib_qp *qp = ib_qp_of(base);
	struct ib_mcast *mcast = ib_find_mcast(qp->device, name);

	ib_port_catch_up(&qp->device->port);
	if (!mcast || !remove_qp(mcast, qp))
		return refuse(EINVAL, "QP %u is in no such group with LID %#x", base->qpn,
			      name->lid);
	return 0;
}

void ib_detach_all_mcasts(struct ib_qp *qp)
{
	for (size_t i = 0; qp->mcast_count && i < IB_MCAST_BUCKETS; i++)
		list_for_each(node, &qp->device->mcasts[i])
			remove_qp(mcast_from(node), qp);
}
