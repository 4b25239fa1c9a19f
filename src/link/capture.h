/*
 * Which of a link's packets go to `--pcap` (observe/capture.h). A packet is captured as it is sent.
 * It is captured as it arrives only if its sender is not known to have captured it, or if the
 * device drops it. A `--trace` sees packets at the same points.
 */
#pragma once

#include "link/packet.h"
#include "observe/capture.h"

struct link;

/* Starts capturing on a new link of a port that has a capture, or of a traced process. */
void capture_attach(struct link *link);

/* For a link that is_captured: transmits, and captures the packet if there was room for it. */
bool capture_transmit(struct link *link, const struct packet *packet,
		      bool (*transmit)(struct link *, const struct packet *));

/* Records a packet that is dropped before transmission. Does nothing on an uncaptured link. */
void capture_dropped(struct link *link, const struct packet *packet, enum common_counter reason);
