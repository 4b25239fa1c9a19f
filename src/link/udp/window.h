/*
 * Congestion control: how many bytes may be unacknowledged on a UDP link. A receiver divides its
 * socket's buffer among the links that have been busy lately, and a link divides its share among
 * its own busy senders. Below that limit, the window halves when packets are retransmitted, and
 * grows steadily while none are.
 *
 * A burst is lost whole if any piece of it is, so bursts are kept far shorter than the number of
 * bytes sent since the last retransmission.
 */
#pragma once

#include <stdint.h>

#include "link/packet.h"

/* An approximate set of the senders that were busy in this epoch or the last. Initially zero. */
struct udp_busy_set {
	uint64_t epoch;
	uint64_t now; /* a bit for each sender, modulo 64 */
	uint64_t before;
};

/* Notes that `who` has moved `bytes`. */
void udp_busy_set_note(struct udp_busy_set *set, unsigned who, uint32_t bytes, uint64_t now_ns);

/* Divides `whole` equally among the busy senders. */
uint32_t udp_busy_set_share(const struct udp_busy_set *set, uint32_t whole);

struct udp_window {
	uint32_t size;
	uint32_t limit;
	uint32_t until_next_cut; /* bytes until it may halve again, as one loss resends a window */
	uint32_t burst_limit;
	struct udp_busy_set senders;
};

void udp_window_init(struct udp_window *window, uint32_t limit);
void udp_window_set_limit(struct udp_window *window, uint32_t limit);
void udp_window_note_sent(struct udp_window *window, const struct packet *packet, uint64_t now_ns);

/* Replaces udp_window_note_sent() for read responses, which take no share of the window. */
void udp_window_note_packet(struct udp_window *window, const struct packet *packet);

/* Also called for arrivals: read responses come inbound, but the requester's window paces them. */
void udp_window_note_progress(struct udp_window *window, uint32_t bytes);

/* The window and the burst limit of each sender on the link. */
uint32_t udp_window_size(const struct udp_window *window);
uint32_t udp_window_burst_limit(const struct udp_window *window);
