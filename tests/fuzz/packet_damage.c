#include "fuzz/packet_damage.h"

#include <string.h>

#include "sim/schedule.h"

enum {
	STEP_LIMIT = 64,
	SPARED_LIMIT = 8,
	LONGEST_WAIT_SHIFT = 20,
	/* This much covers a management datagram, or a list of TIDs. */
	PARSED_PAYLOAD = 256,
};

enum step {
	STEP_ACT,
	STEP_WAIT,
	STEP_REPLAY,
	STEP_COUNT,
};

enum harm {
	HARM_NONE,
	HARM_LOSS,
	HARM_DAMAGED_HEADER,
	HARM_NEW_HEADER,
	HARM_HEADER_LENGTH,
	HARM_DAMAGED_PAYLOAD,
	HARM_NEW_PAYLOAD,
	HARM_PAYLOAD_LENGTH,
	HARM_COUNT,
};

/* The last packet that was picked from those that a side sent. */
struct captive {
	uint32_t payload_length;
	uint8_t header_length;
	uint8_t flags;
	uint8_t header[PACKET_HEADER_LIMIT];
	uint8_t payload[PARSED_PAYLOAD];
};

static struct damager {
	const struct path_ops *sound_ops;
	struct path_ops ops;
	unsigned spared; /* how many packets pass before the next is picked */
	struct captive captives[2];
} damager;

uint32_t fuzz_length(uint32_t mtu, uint32_t packets)
{
	uint32_t whole = mtu * fuzz_below(packets);

	if (fuzz_one_in(2))
		return whole + fuzz_below(mtu);
	return MAX_OF(whole, 1) - 1 + fuzz_below(3);
}

static void capture(struct captive *captive, const struct packet *packet)
{
	size_t copied = 0;

	captive->payload_length = packet->payload_length;
	captive->header_length = packet->header_length;
	captive->flags = packet->flags & ~PACKET_STABLE;
	memcpy(captive->header, packet->header, packet->header_length);
	for (unsigned i = 0; i < packet->payload_parts; i++) {
		size_t length = MIN_OF(packet->payload[i].iov_len, PARSED_PAYLOAD - copied);

		if (length)
			memcpy(captive->payload + copied, packet->payload[i].iov_base, length);
		copied += length;
	}
}

/* False if the packet is to be lost. */
static bool harm(struct captive *captive)
{
	size_t parsed = MIN_OF(captive->payload_length, PARSED_PAYLOAD);

	switch (fuzz_below(HARM_COUNT)) {
	case HARM_LOSS:
		return false;
	case HARM_DAMAGED_HEADER:
		fuzz_damage(captive->header, captive->header_length);
		break;
	case HARM_NEW_HEADER:
		fuzz_rewrite(captive->header, captive->header_length);
		break;
	case HARM_HEADER_LENGTH:
		captive->header_length = (uint8_t)fuzz_below(PACKET_HEADER_LIMIT + 1);
		fuzz_rewrite(captive->header, captive->header_length);
		break;
	case HARM_DAMAGED_PAYLOAD:
		fuzz_damage(captive->payload, parsed);
		break;
	case HARM_NEW_PAYLOAD:
		fuzz_rewrite(captive->payload, parsed);
		break;
	case HARM_PAYLOAD_LENGTH:
		captive->payload_length = fuzz_length(256, fuzz_one_in(4) ? 1024 : 4);
		break;
	default:
		break;
	}
	return true;
}

static bool harm_and_send(struct path *path, struct captive *captive)
{
	static uint8_t filler[PACKET_PAYLOAD_LIMIT];
	struct iovec parts[2];

	do {
		if (!harm(captive))
			return true;
	} while (fuzz_one_in(4));
	parts[0] =
		(struct iovec){ captive->payload, MIN_OF(captive->payload_length, PARSED_PAYLOAD) };
	parts[1] = (struct iovec){ filler, captive->payload_length - parts[0].iov_len };
	return damager.sound_ops->send(path, &(struct packet){
						     .header = captive->header,
						     .header_length = captive->header_length,
						     .payload = parts,
						     .payload_parts = ARRAY_SIZE(parts),
						     .payload_length = captive->payload_length,
						     .flags = captive->flags,
					     });
}

static bool intercept(struct path *path, const struct packet *packet)
{
	struct captive *captive = &damager.captives[container_of(path, struct sim_end, path)->side];

	if (!fuzz_has_more() || damager.spared--)
		return damager.sound_ops->send(path, packet);
	damager.spared = fuzz_below(SPARED_LIMIT);
	damager.spared <<= fuzz_one_in(4) ? fuzz_below(SPARED_LIMIT) : 0;
	capture(captive, packet);
	return harm_and_send(path, captive);
}

static void take_over(struct sim_network *network)
{
	const struct path_ops *sound_ops = network->ends[0].path.ops;

	sim_shuffle(network, fuzz_below(UINT8_MAX + 1));
	sim_heal(network);
	network->shape.is_lossless = false;
	damager = (struct damager){ .sound_ops = sound_ops,
				    .ops = *sound_ops,
				    .spared = fuzz_below(SPARED_LIMIT) };
	damager.ops.send = intercept;
	for (unsigned side = 0; side < ARRAY_SIZE(network->ends); side++)
		network->ends[side].path.ops = &damager.ops;
}

void damage_packets(struct sim_network *network, void (*act)(unsigned side))
{
	take_over(network);
	for (unsigned steps = 0; steps < STEP_LIMIT && fuzz_has_more(); steps++) {
		unsigned side = fuzz_below(ARRAY_SIZE(network->ends));

		switch (fuzz_below(STEP_COUNT)) {
		case STEP_ACT:
			act(side);
			break;
		case STEP_WAIT:
			sim_run_for(network, NS_PER_US << fuzz_below(LONGEST_WAIT_SHIFT + 1));
			break;
		default:
			harm_and_send(&network->ends[side].path, &damager.captives[side]);
		}
	}
}
