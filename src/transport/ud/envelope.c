#include "transport/ud/envelope.h"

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

static_assert(sizeof(struct ibv_grh) == UD_GRH_SIZE &&
		      sizeof(struct ud_envelope) == 4 + UD_GRH_SIZE,
	      "an envelope travels as it is");

struct ud_envelope ud_envelope_for(uint16_t dest_lid, uint8_t service_level,
				   const struct ibv_global_route *route,
				   const union ibv_gid *source)
{
	struct ud_envelope envelope = {
		.dest_lid = dest_lid >= UD_FIRST_MULTICAST_LID ? htobe16(dest_lid) : 0,
		.service_level = service_level,
		.has_grh = route != NULL,
	};

	if (route) {
		const struct ibv_grh grh = {
			.version_tclass_flow =
				htobe32(field_prep(GRH_VERSION, GRH_IP_VERSION) |
					field_prep(GRH_TRAFFIC_CLASS, route->traffic_class) |
					field_prep(GRH_FLOW_LABEL, route->flow_label)),
			.next_hdr = GRH_NEXT_HEADER_IB,
			.hop_limit = route->hop_limit,
			.sgid = *source,
			.dgid = route->dgid,
		};

		memcpy(envelope.grh, &grh, sizeof(grh));
	}
	return envelope;
}

static uint8_t length_of(const struct ud_envelope *envelope)
{
	if (envelope->has_grh)
		return sizeof(*envelope);
	return envelope->dest_lid || envelope->service_level ? offsetof(struct ud_envelope, grh)
							     : 0;
}

uint8_t ud_envelope_put(uint8_t *bytes, const struct ud_envelope *envelope, unsigned header_length,
			uint32_t payload_length)
{
	uint8_t length = length_of(envelope);
	__be16 after_grh = htobe16(header_length + align_up(payload_length, PAD_UNIT) + ICRC_SIZE);

	if (length)
		memcpy(bytes, envelope, length);
	if (envelope->has_grh)
		memcpy(bytes + offsetof(struct ud_envelope, grh) + offsetof(struct ibv_grh, paylen),
		       &after_grh, sizeof(after_grh));
	return length;
}

bool ud_envelope_take(const struct ib_packet *packet, struct ud_envelope *envelope)
{
	size_t length = packet->arrival->header_length - packet->row->header_length;

	memset(envelope, 0, offsetof(struct ud_envelope, grh));
	if (!length || length > sizeof(*envelope))
		return !length;
	memcpy(envelope, (const uint8_t *)packet->arrival->header + packet->row->header_length,
	       length);
	return length == length_of(envelope);
}
