/*
 * How much may be unanswered on a UDP link. A receiver shares its socket's buffer among the links
 * that have been busy lately, and a link shares its part among its own busy senders. Below that
 * limit, the window halves when packets are resent, and grows steadily while none are.
 *
 * A burst is lost whole if any piece of it is, so bursts stay far shorter than the run of bytes
 * since the last resend.
 */
#pragma once

#include <stdint.h>

#include "link/packet.h"

/* Roughly how many have been busy lately. All zero to begin with. */
struct udp_census {
	uint64_t epoch;
	uint64_t now; /* a bit for each */
	uint64_t before;
};

/* Notes that `who` has moved `bytes`. */
void udp_census_note(struct udp_census *census, unsigned who, uint32_t bytes, uint64_t now_ns);

/* What each gets of `whole`. */
uint32_t udp_census_share(const struct udp_census *census, uint32_t whole);

struct udp_window {
	uint32_t size;
	uint32_t limit;
	uint32_t until_next_cut; /* in bytes: one loss shows in a whole window's packets */
	uint32_t burst_limit;
	struct udp_census senders;
};

void udp_window_init(struct udp_window *window, uint32_t limit);
void udp_window_set_limit(struct udp_window *window, uint32_t limit);
void udp_window_note_sent(struct udp_window *window, const struct packet *packet, uint64_t now_ns);

/* In place of that for a read's data, whose sender takes no share of the window. */
void udp_window_note_packet(struct udp_window *window, const struct packet *packet);

/* For arrivals too: a read's data comes the other way, but the reader's window paces it. */
void udp_window_note_progress(struct udp_window *window, uint32_t bytes);

/* For each sender. */
uint32_t udp_window_size(const struct udp_window *window);
uint32_t udp_window_burst_limit(const struct udp_window *window);
