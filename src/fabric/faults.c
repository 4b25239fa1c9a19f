#include "fabric/faults.h"

#include <stdlib.h>
#include <string.h>

#include "fabric/port.h"
#include "util/bits.h"

enum {
	HELD_LIMIT = 1024
};

/* Long enough to be overtaken, and too short to look like a loss. */
#define REORDER_MIN_NS (20 * NS_PER_US)
#define REORDER_SPREAD_NS (180 * NS_PER_US)
#define FULL_RING_RETRY_NS (50 * NS_PER_US)

struct held_packet {
	struct list in_queue;
	uint64_t release_ns;
	struct packet packet;
	struct iovec payload;
	uint8_t bytes[]; /* the header, then the payload */
};

static struct held_packet *held_from(struct list *node)
{
	return container_of(node, struct held_packet, in_queue);
}

static void free_held(struct fault_queue *queue, struct held_packet *held)
{
	list_remove(&held->in_queue);
	queue->held_count--;
	free(held);
}

/* Returns when to try again. */
static uint64_t release_due(struct link *link, uint64_t due_ns, uint64_t now_ns)
{
	list_for_each(node, &link->faults.held) {
		struct held_packet *held = held_from(node);

		if (held->release_ns > due_ns)
			return held->release_ns;
		if (!link->transmit(link, &held->packet))
			return now_ns + FULL_RING_RETRY_NS;
		free_held(&link->faults, held);
	}
	return NEVER_NS;
}

static void on_timer_expired(struct timer *timer, uint64_t now_ns)
{
	struct link *link = container_of(timer, struct link, faults.timer);

	timer_set(&link->port->reactor->timers, timer, release_due(link, now_ns, now_ns));
}

static struct held_packet *copy_packet(const struct packet *packet)
{
	struct held_packet *held =
		malloc(sizeof(*held) + packet->header_length + packet->payload_length);
	uint8_t *to;

	if (!held)
		return NULL;
	to = mempcpy(held->bytes, packet->header, packet->header_length);
	held->payload = (struct iovec){ to, packet->payload_length };
	for (unsigned i = 0; i < packet->payload_parts; i++)
		to = mempcpy(to, packet->payload[i].iov_base, packet->payload[i].iov_len);
	held->packet = *packet;
	held->packet.header = held->bytes;
	held->packet.payload = &held->payload;
	held->packet.payload_parts = 1;
	held->packet.flags &= ~PACKET_STABLE;
	return held;
}

/* Without the memory for a copy, the packet is one more loss. */
static void hold(struct link *link, const struct packet *packet, uint64_t release_ns)
{
	struct fault_queue *queue = &link->faults;
	struct held_packet *held = copy_packet(packet);
	struct list *before = queue->held.prev;

	if (!held)
		return;
	held->release_ns = release_ns;
	while (before != &queue->held && held_from(before)->release_ns > release_ns)
		before = before->prev;
	list_insert_after(before, &held->in_queue);
	queue->held_count++;
	timer_advance(&link->port->reactor->timers, &queue->timer, release_ns);
}

static void send_after(struct link *link, const struct packet *packet, uint64_t delay_ns)
{
	uint64_t now_ns = clock_now_ns();
	/* Only a packet that was picked for it may be overtaken. */
	bool others_are_due =
		link->faults.held_count && held_from(link->faults.held.next)->release_ns <= now_ns;

	if (delay_ns || others_are_due || !link->transmit(link, packet))
		hold(link, packet, now_ns + delay_ns);
}

/* Each direction between each two ports draws its own numbers. */
static void seed(struct link *link)
{
	const struct port *port = link->port;
	struct random *random = &link->faults.random;

	random->state = port->fabric->faults.seed;
	random->state = random_next(random) + ((uint64_t)port->slot << 32 | link->peer_slot);
	for (size_t i = 0; i < sizeof(port->address.bytes); i++)
		random->state = random_next(random) + (uint64_t)(port->address.bytes[i] << 8 |
								 link->peer_address.bytes[i]);
	link->faults.is_seeded = true;
}

bool faults_send(struct link *link, const struct packet *packet)
{
	const struct fault_config *config = &link->port->fabric->faults;
	uint64_t *counters = link->port->counters->value;
	struct random *random = &link->faults.random;
	uint64_t delay_ns = config->delay_ns;

	if (link->faults.held_count >= HELD_LIMIT)
		return false;
	if (!link->faults.is_seeded)
		seed(link);
	if (random_chance(random, config->loss)) {
		counters[COUNTER_FAULT_LOST]++;
		capture_dropped(link, packet, COUNTER_FAULT_LOST);
		return true;
	}
	if (delay_ns)
		counters[COUNTER_FAULT_DELAYED]++;
	if (random_chance(random, config->reorder)) {
		counters[COUNTER_FAULT_REORDERED]++;
		delay_ns += REORDER_MIN_NS + random_below(random, REORDER_SPREAD_NS);
	}
	send_after(link, packet, delay_ns);
	if (random_chance(random, config->dup)) {
		counters[COUNTER_FAULT_DUPLICATED]++;
		send_after(link, packet, delay_ns);
	}
	return true;
}

void faults_init(struct link *link)
{
	list_init(&link->faults.held);
	timer_init(&link->faults.timer, on_timer_expired);
}

void faults_release_all(struct link *link)
{
	(void)release_due(link, NEVER_NS, 0);
}

void faults_discard(struct link *link)
{
	timer_cancel(&link->port->reactor->timers, &link->faults.timer);
	list_for_each(node, &link->faults.held)
		free_held(&link->faults, held_from(node));
}
