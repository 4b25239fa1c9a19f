/*
 * How each network's packets appear in a capture, whichever link carried them. A burst (several
 * packets of one message sent as a unit) is split into its packets. Only a UDP peer that is not
 * itself capturing sends bursts.
 */
#pragma once

#include "cli/pcap/pcapng.h"
#include "link/packet.h"
#include "rundir/address.h"

struct captured {
	const struct fabric_address *from;
	const struct fabric_address *to;
	struct rx_packet bytes; /* untrusted, but within the size limits of link/capture.h */
};

struct frame_sink {
	struct pcapng *file;
	struct pcapng_packet packet;
};

static inline void frame_emit(struct frame_sink *sink, const uint8_t *frame, const uint8_t *end)
{
	pcapng_add_packet(sink->file, &sink->packet, frame, (size_t)(end - frame));
}

/* IPv6 between the GIDs, with an experimental protocol number. */
void frame_efa(const struct captured *packet, struct frame_sink *sink);

/* RoCEv2 on Ethernet. */
void frame_roce(const struct captured *packet, struct frame_sink *sink);

/* InfiniBand from the LRH on, as Omni-Path's 9B packets are, with zeros for the CRCs. */
void frame_omni_path(const struct captured *packet, struct frame_sink *sink);
