#include "link/packet_copy.h"

#include <stdlib.h>
#include <string.h>

struct packet_copy *packet_copy(const struct packet *packet)
{
	struct packet_copy *copy =
		malloc(sizeof(*copy) + packet->header_length + packet->payload_length);
	uint8_t *to;

	if (!copy)
		return NULL;
	to = mempcpy(copy->bytes, packet->header, packet->header_length);
	copy->payload = (struct iovec){ to, packet->payload_length };
	for (unsigned i = 0; i < packet->payload_parts; i++)
		to = mempcpy(to, packet->payload[i].iov_base, packet->payload[i].iov_len);
	copy->packet = *packet;
	copy->packet.header = copy->bytes;
	copy->packet.payload = &copy->payload;
	copy->packet.payload_parts = 1;
	copy->packet.flags &= ~PACKET_STABLE;
	return copy;
}
