/* The packets in a `--trace` (observe/trace.h). Call these only while one is being made. */
#pragma once

#include "link/packet.h"

struct link;

void trace_packet_sent(const struct link *link, const struct packet *packet, uint64_t time_ns);
void trace_packet_arrived(const struct link *link, const struct rx_packet *rx_packet);
void trace_packet_fault(const struct link *link, const struct packet *packet, unsigned spec_number);
