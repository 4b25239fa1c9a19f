#include "transport/ud/address_vector.h"
#include "util/ip.h"

#include <endian.h>
#include <string.h>

#define GRH_VERSION UINT32_C(0xf0000000)
#define GRH_TRAFFIC_CLASS UINT32_C(0x0ff00000)
#define GRH_FLOW_LABEL UINT32_C(0x000fffff)

enum {
	GRH_IP_VERSION = 6,
	GRH_NEXT_HEADER_IB = 0x1b,
	ICRC_SIZE = 4,
	PAD_UNIT = 4,
};

static_assert(sizeof(struct ibv_grh) == UD_GRH_SIZE && sizeof(struct ud_av) == 4 + UD_GRH_SIZE,
	      "an address vector travels as it is");

struct ud_av ud_av_for(const struct ib_uverbs_qp_dest *dest, const union ibv_gid *source)
{
	struct ud_av av = {
		.dest_lid = dest->dlid >= UD_FIRST_MULTICAST_LID ? htobe16(dest->dlid) : 0,
		.service_level = dest->sl,
		.has_grh = dest->is_global != 0,
	};

	if (av.has_grh) {
		struct ibv_grh grh = {
			.version_tclass_flow =
				htobe32(field_prep(GRH_VERSION, GRH_IP_VERSION) |
					field_prep(GRH_TRAFFIC_CLASS, dest->traffic_class) |
					field_prep(GRH_FLOW_LABEL, dest->flow_label)),
			.next_hdr = GRH_NEXT_HEADER_IB,
			.hop_limit = dest->hop_limit,
			.sgid = *source,
		};

		memcpy(grh.dgid.raw, dest->dgid, sizeof(grh.dgid));
		memcpy(av.grh, &grh, sizeof(grh));
	}
	return av;
}

static uint8_t length_of(const struct ud_av *av)
{
	if (av->has_grh)
		return sizeof(*av);
	return av->dest_lid || av->service_level ? offsetof(struct ud_av, grh) : 0;
}

uint8_t ud_av_put(uint8_t *bytes, const struct ud_av *av, unsigned header_length,
		  uint32_t payload_length)
{
	uint8_t length = length_of(av);
	__be16 after_grh = htobe16(header_length + align_up(payload_length, PAD_UNIT) + ICRC_SIZE);

	if (length)
		memcpy(bytes, av, length);
	if (av->has_grh)
		memcpy(bytes + offsetof(struct ud_av, grh) + offsetof(struct ibv_grh, paylen),
		       &after_grh, sizeof(after_grh));
	return length;
}

bool ud_av_take(const struct ib_packet *packet, struct ud_av *av)
{
	size_t length = packet->rx_packet->header_length - packet->row->header_length;

	memset(av, 0, offsetof(struct ud_av, grh));
	if (!length || length > sizeof(*av))
		return !length;
	memcpy(av, (const uint8_t *)packet->rx_packet->header + packet->row->header_length, length);
	return length == length_of(av);
}

union ibv_gid ud_av_dest_gid(const struct ud_av *av)
{
	union ibv_gid gid;

	memcpy(gid.raw, &av->grh[offsetof(struct ibv_grh, dgid)], sizeof(gid.raw));
	/* Both headers end with the destination. */
	if (!av->grh[0]) {
		struct in6_addr mapped = ip_from_v4((in_addr_t)(gid.global.interface_id >> 32));

		memcpy(gid.raw, &mapped, sizeof(gid.raw));
	}
	return gid;
}
