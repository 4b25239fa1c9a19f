/* Address handles, including those made from a completion to reply to a datagram's sender. */
#include <endian.h>
#include <netinet/ip.h>
#include <stdlib.h>

#include "verbs/core.h"
#include "verbs/marshal.h"

#define GRH_VERSION UINT32_C(0xf0000000)
#define GRH_TRAFFIC_CLASS UINT32_C(0x0ff00000)
#define GRH_FLOW_LABEL UINT32_C(0x000fffff)

enum {
	GRH_NEXT_HEADER_IB = 0x1b
};

EXPORTED struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct core_ah *ah = malloc(sizeof(*ah));
	struct ib_uverbs_create_ah request = { .user_handle = (uintptr_t)ah,
					       .pd_handle = pd->handle };
	struct ib_uverbs_create_ah_resp reply = { 0 };
	uint64_t driver_reply = 0;
	int error = provider_of(pd->context)->has_ahs ? 0 : lacks(pd->context, "create_ah");

	marshal_ah_attr(&request.attr, attr);
	if (!error)
		error = ah ? verbsim_cmd(pd->context, COMMAND(CREATE_AH, request, reply),
					 &(struct driver_data){ WITH_REPLY(driver_reply) })
			   : -ENOMEM;
	if (error) {
		free(ah);
		return verb_object(error, NULL);
	}
	*ah = (struct core_ah){ { .context = pd->context, .pd = pd, .handle = reply.ah_handle },
				driver_reply };
	return &ah->base;
}

EXPORTED int ibv_destroy_ah(struct ibv_ah *ah)
{
	struct ib_uverbs_destroy_ah request = { .ah_handle = ah->handle };
	int error = verbsim_cmd(ah->context, COMMAND_WITHOUT_REPLY(DESTROY_AH, request), NULL);

	if (!error)
		free(container_of(ah, struct core_ah, base));
	return verb_status(error);
}

static bool has_valid_checksum(const struct iphdr *header)
{
	uint16_t words[sizeof(*header) / 2];
	uint32_t sum = 0;

	memcpy(words, header, sizeof(words));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		sum += words[i];
	return sum % UINT16_MAX == 0;
}

static union ibv_gid gid_from_ipv4(uint32_t address)
{
	union ibv_gid gid = { .raw = { [10] = 0xff, [11] = 0xff } };

	memcpy(&gid.raw[12], &address, sizeof(address));
	return gid;
}

/*
 * RoCE v2 over IPv4 leaves the first half of the GRH undefined and puts its IP header in the
 * second. This converts such a header to the equivalent GRH.
 */
static struct ibv_grh normalise_grh(const void *received)
{
	struct ibv_grh grh;
	struct iphdr ipv4;

	memcpy(&grh, received, sizeof(grh));
	memcpy(&ipv4, (const uint8_t *)received + sizeof(grh) - sizeof(ipv4), sizeof(ipv4));
	if (ipv4.version != 4 || (field_get(GRH_VERSION, be32toh(grh.version_tclass_flow)) == 6 &&
				  !has_valid_checksum(&ipv4)))
		return grh;
	return (struct ibv_grh){
		.version_tclass_flow = htobe32(field_prep(GRH_VERSION, 6) |
					       field_prep(GRH_TRAFFIC_CLASS, ipv4.tos)),
		.next_hdr = IPPROTO_UDP,
		.hop_limit = ipv4.ttl,
		.sgid = gid_from_ipv4(ipv4.saddr),
		.dgid = gid_from_ipv4(ipv4.daddr),
	};
}

static int route_back(struct ibv_context *context, uint8_t port, const struct ibv_grh *received,
		      struct ibv_global_route *route)
{
	struct ibv_grh grh = normalise_grh(received);
	uint32_t first_word = be32toh(grh.version_tclass_flow);
	bool roce_v2 = grh.next_hdr == IPPROTO_UDP;
	int index;

	if (field_get(GRH_VERSION, first_word) != 6 ||
	    !(roce_v2 || grh.next_hdr == GRH_NEXT_HEADER_IB))
		return refuse(EPROTONOSUPPORT,
			      "the received header is neither a GRH nor RoCE's IP header");
	index = find_gid(context, port, &grh.dgid, roce_v2);
	if (index < 0)
		return refuse(EINVAL, "the datagram was not sent to a GID of port %u", port);
	*route = (struct ibv_global_route){
		.dgid = grh.sgid,
		.flow_label = field_get(GRH_FLOW_LABEL, first_word),
		.sgid_index = index,
		.hop_limit = grh.hop_limit,
		.traffic_class = field_get(GRH_TRAFFIC_CLASS, first_word),
	};
	return 0;
}

EXPORTED int ibv_init_ah_from_wc(struct ibv_context *context, uint8_t port_num, struct ibv_wc *wc,
				 struct ibv_grh *grh, struct ibv_ah_attr *ah_attr)
{
	*ah_attr = (struct ibv_ah_attr){
		.dlid = wc->slid,
		.sl = wc->sl,
		.src_path_bits = wc->dlid_path_bits,
		.is_global = (wc->wc_flags & IBV_WC_GRH) != 0,
		.port_num = port_num,
	};
	if (ah_attr->is_global && verb_status(route_back(context, port_num, grh, &ah_attr->grh)))
		return -1;
	return 0;
}

EXPORTED struct ibv_ah *ibv_create_ah_from_wc(struct ibv_pd *pd, struct ibv_wc *wc,
					      struct ibv_grh *grh, uint8_t port_num)
{
	struct ibv_ah_attr attr;

	if (ibv_init_ah_from_wc(pd->context, port_num, wc, grh, &attr))
		return NULL;
	return ibv_create_ah(pd, &attr);
}
