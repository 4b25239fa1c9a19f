/*
 * Address vectors, and the IP header that precedes a datagram's payload.
 *
 * On the local link a datagram carries a GRH with its two GIDs, whose next header is UDP for RoCE
 * v2. Over UDP it carries none, and the GIDs are the two hosts' addresses.
 */
#include <errno.h>
#include <netinet/ip.h>

#include "link/udp/endpoint.h"
#include "nic/core/udata.h"
#include "nic/ib/driver.h"
#include "nic/roce/abi.h"
#include "nic/roce/driver/driver.h"
#include "nic/roce/limits.h"
#include "nic/rocev2/gids.h"
#include "nic/rocev2/icrc.h"
#include "util/ip.h"
#include "util/log.h"

#define GRH_TRAFFIC_CLASS UINT32_C(0x0ff00000)

enum {
	HOP_LIMIT = 64, /* Linux takes it from the route, whatever the program asks for */
	SERVICE_LEVELS = 16,
};

static struct ud_av av_between(const struct ib_uverbs_qp_dest *dest, const uint8_t *source,
			       enum ib_gid_type type)
{
	struct ib_uverbs_qp_dest routed = *dest;
	const struct in6_addr peer = ip_from_gid(dest->dgid);
	union ibv_gid gid;
	struct ud_av av;

	memcpy(gid.raw, source, sizeof(gid.raw));
	routed.dlid = ip_is_multicast(&peer) ? roce_multicast_lid(&peer) : 0;
	routed.hop_limit = HOP_LIMIT;
	routed.sl = 0; /* only a VLAN tag would carry it */
	av = ud_av_for(&routed, &gid);
	if (type != IB_GID_ROCE_V1)
		av.grh[offsetof(struct ibv_grh, next_hdr)] = IPPROTO_UDP;
	return av;
}

int roce_resolve_av(const struct ib_device *device, const struct ib_uverbs_qp_dest *dest,
		    bool is_for_ah, struct ib_destination *destination)
{
	struct roce_path path;
	int err = roce_resolve(&device->base, dest, &path);

	if (err)
		return err;
	if (path.is_multicast && !is_for_ah)
		return refuse(EINVAL, "a connected QP's peer needs a unicast GID");
	if (dest->sl >= SERVICE_LEVELS)
		return refuse(EINVAL, "the SL is %u, but must be under %d", dest->sl,
			      SERVICE_LEVELS);
	*destination = (struct ib_destination){
		.address = path.address,
		.is_multicast = path.is_multicast,
		.gid_type = path.gid_type,
		.av = av_between(dest, path.source.raw, path.gid_type),
	};
	memcpy(destination->source_gid.raw, path.source.raw, sizeof(path.source.raw));
	destination->mcast = be16toh(destination->av.dest_lid);
	return 0;
}

/* The IPv4 header takes the last 20 of the 40 bytes, after 20 zeros. */
static void convert_to_ipv4(uint8_t bytes[UD_GRH_SIZE], const struct ibv_grh *grh)
{
	struct iphdr header = {
		.version = IPVERSION,
		.ihl = IPV4_HEADER_SIZE / sizeof(uint32_t),
		.tos = (uint8_t)field_get(GRH_TRAFFIC_CLASS, be32toh(grh->version_tclass_flow)),
		.tot_len = htons(IPV4_HEADER_SIZE + be16toh(grh->paylen)),
		.frag_off = htons(IP_DF),
		.ttl = grh->hop_limit,
		.protocol = IPPROTO_UDP,
		.saddr = ip_from_gid(grh->sgid.raw).s6_addr32[3],
		.daddr = ip_from_gid(grh->dgid.raw).s6_addr32[3],
	};

	header.check = ip_checksum(0, &header, sizeof(header));
	memset(bytes, 0, UD_GRH_SIZE - sizeof(header));
	memcpy(bytes + UD_GRH_SIZE - sizeof(header), &header, sizeof(header));
}

bool roce_amend_av(const struct ib_route *from, const struct ib_packet *packet, struct ud_av *av)
{
	const struct nic_config *config = from->port->nic->config;
	struct in6_addr source;
	struct in6_addr own;
	struct ibv_grh grh;

	if (!av->has_grh) {
		struct ib_uverbs_qp_dest dest = { .is_global = true };

		memcpy(dest.dgid, &config->host, sizeof(dest.dgid));
		*av = av_between(&dest, from->address.bytes, IB_GID_USUAL);
	}
	memcpy(&grh, av->grh, sizeof(grh));
	source = ip_from_gid(grh.sgid.raw);
	own = ip_from_gid(grh.dgid.raw);
	if (!av->dest_lid && roce_find_gid(config, &own) < 0)
		return false;
	if (grh.next_hdr != IPPROTO_UDP)
		return roce_has_v1_gids(config);
	grh.paylen = htobe16(UDP_HEADER_SIZE + packet->row->header_length +
			     align_up(packet->payload_length, sizeof(uint32_t)) + ICRC_SIZE);
	if (ip_is_v4(&own) && (av->dest_lid || ip_is_v4(&source)))
		convert_to_ipv4(av->grh, &grh);
	else
		memcpy(av->grh, &grh, sizeof(grh));
	return true;
}

uint64_t roce_number_host(const struct ib_device *device)
{
	return roce_host_number(&device->base.config->host);
}

struct fabric_address roce_locate_host(const struct ib_device *device, uint64_t number)
{
	const struct in6_addr link_local = roce_link_local(number, 0);
	const struct in6_addr host = roce_host_at(device->base.config, &link_local);

	return roce_address_of(&host);
}

int roce_create_ah(struct nic_pd *pd, const struct ib_uverbs_ah_attr *attr, struct udata *udata,
		   struct nic_ah **created)
{
	struct roce_device *device = roce_device_of(ib_device_of(pd->context));
	int err = ib_create_ah(pd, attr, udata, created);
	struct ib_ah *ah;

	if (err)
		return err;
	ah = container_of(*created, struct ib_ah, base);
	if (id_table_add(&device->ahs, ah, INT32_MAX, &ah->number)) {
		ib_destroy_ah(&ah->base);
		return -ENOMEM;
	}
	udata_reply(udata, &(struct roce_create_ah_reply){ .number = ++ah->number },
		    sizeof(struct roce_create_ah_reply));
	return 0;
}

void roce_destroy_ah(struct nic_ah *base)
{
	id_table_remove(&roce_device_of(ib_device_of(base->pd->context))->ahs,
			container_of(base, struct ib_ah, base)->number - 1);
	ib_destroy_ah(base);
}

void roce_gids_changed(struct nic *nic)
{
	const struct id_table *qps = &container_of(nic, struct ib_device, base)->qps;

	for (uint32_t id = 0; id < qps->size; id++) {
		struct ib_qp *qp = id_table_find(qps, id);

		if (!qp || qp->base.type == IBV_QPT_UD || !qp->route)
			continue;
		qp->gid_type =
			roce_gid_type_of(nic->config, qp->attr.dest.sgid_index, qp->source_gid.raw);
		ib_qp_apply_attributes(qp);
	}
}
