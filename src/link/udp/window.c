#include "link/udp/window.h"

#include "link/udp/network.h"
#include "util/bits.h"
#include "util/clock.h"

#define EPOCH_NS (16 * NS_PER_MS)

enum {
	SMALLEST_WINDOW = 16 * 1024,
	/* Before anything is known of the peer: what Linux's default buffer surely holds. */
	FIRST_WINDOW = 128 * 1024,
	/* Covers a round trip of 0.3 ms at 25 Gb/s. */
	LARGEST_WINDOW = 1024 * 1024,
	GROWTH_PER_WINDOW = 8 * 1024,
	/* So that one burst is being read while the next is on its way. */
	BURSTS_PER_WINDOW = 3,
	BURSTS_BETWEEN_LOSSES = 16,
	/*
	 * A sender of smaller packets is not busy: it reaches its transport's packet limit first.
	 */
	BUSY_BYTES = 256,
};

void udp_busy_set_note(struct udp_busy_set *set, unsigned who, uint32_t bytes, uint64_t now_ns)
{
	uint64_t epoch = now_ns / EPOCH_NS;

	if (unlikely(epoch != set->epoch))
		*set = (struct udp_busy_set){
			.epoch = epoch,
			.before = epoch == set->epoch + 1 ? set->now : 0,
		};
	if (bytes >= BUSY_BYTES)
		set->now |= UINT64_C(1) << who % 64;
}

uint32_t udp_busy_set_share(const struct udp_busy_set *set, uint32_t whole)
{
	uint64_t busy = set->now | set->before;

	return busy & (busy - 1) ? whole / (uint32_t)__builtin_popcountll(busy) : whole;
}

void udp_window_init(struct udp_window *window, uint32_t limit)
{
	*window = (struct udp_window){ .size = FIRST_WINDOW, .burst_limit = UDP_BURST_LIMIT };
	udp_window_set_limit(window, limit);
}

void udp_window_set_limit(struct udp_window *window, uint32_t limit)
{
	window->limit = MAX_OF(MIN_OF(limit, LARGEST_WINDOW), SMALLEST_WINDOW);
	window->size = MIN_OF(window->size, window->limit);
}

void udp_window_note_progress(struct udp_window *window, uint32_t bytes)
{
	window->until_next_cut -= MIN_OF(window->until_next_cut, bytes);
	window->burst_limit =
		MIN_OF(window->burst_limit + bytes / BURSTS_BETWEEN_LOSSES, UDP_BURST_LIMIT);
	if (window->size < window->limit)
		window->size = MIN_OF(window->size + bytes * GROWTH_PER_WINDOW / window->size,
				      window->limit);
}

void udp_window_note_packet(struct udp_window *window, const struct packet *packet)
{
	if (likely(!(packet->flags & PACKET_RESENT))) {
		udp_window_note_progress(window, packet->header_length + packet->payload_length);
		return;
	}
	window->burst_limit = 0;
	if (!window->until_next_cut) {
		window->size = MAX_OF(window->size / 2, SMALLEST_WINDOW);
		window->until_next_cut = window->size;
	}
}

void udp_window_note_sent(struct udp_window *window, const struct packet *packet, uint64_t now_ns)
{
	udp_busy_set_note(&window->senders, packet->sender, packet->payload_length, now_ns);
	udp_window_note_packet(window, packet);
}

uint32_t udp_window_size(const struct udp_window *window)
{
	return udp_busy_set_share(&window->senders, window->size);
}

uint32_t udp_window_burst_limit(const struct udp_window *window)
{
	uint32_t part = udp_window_size(window) / BURSTS_PER_WINDOW;

	return MIN_OF(part, window->burst_limit);
}
