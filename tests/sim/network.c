#include "sim/network.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "support/suite.h"

enum {
	STEP_LIMIT = 1000000,
	BACKLOG_EXTENSIONS = 16,
};

/* A packet on its way. */
struct flight {
	struct list in_end;
	struct rx_packet rx_packet;
	uint64_t arrival_ns;
	uint32_t serial;
	bool is_revoked;
	unsigned part_count;
	struct iovec parts[]; /* of a reference; then come the payload, if copied, and the header */
};

static struct sim_end *end_of(const struct path *path)
{
	return container_of(path, struct sim_end, path);
}

static struct sim_end *peer_of(const struct sim_end *end)
{
	return &end->network->ends[!end->side];
}

static struct flight *flight_of(struct list *node)
{
	return container_of(node, struct flight, in_end);
}

static bool befalls(struct sim_network *network, double probability)
{
	bool does = random_chance(&network->random, probability);

	network->mishaps += does;
	return does;
}

/* The header comes last, so that a sanitizer catches a read beyond it. */
static struct flight *make_flight(const struct packet *packet, bool by_reference)
{
	size_t body = by_reference ? packet->payload_parts * sizeof(struct iovec)
				   : packet->payload_length;
	struct flight *flight = malloc(sizeof(*flight) + body + packet->header_length);
	uint8_t *to;

	if (!flight)
		abort();
	to = (uint8_t *)flight->parts;
	*flight = (struct flight){
		.rx_packet = { .header = to + body,
			       .payload = by_reference ? NULL : to,
			       .payload_length = packet->payload_length,
			       .header_length = packet->header_length },
	};
	for (unsigned i = 0; i < packet->payload_parts; i++) {
		if (by_reference)
			flight->parts[flight->part_count++] = packet->payload[i];
		else
			to = mempcpy(to, packet->payload[i].iov_base, packet->payload[i].iov_len);
	}
	memcpy((uint8_t *)flight->parts + body, packet->header, packet->header_length);
	return flight;
}

static void launch(struct sim_end *from, const struct packet *packet)
{
	struct sim_network *network = from->network;
	struct sim_end *to = peer_of(from);
	struct flight *flight =
		make_flight(packet, network->shape.by_reference && (packet->flags & PACKET_STABLE));
	struct list *before = to->inbound.prev;

	flight->serial = from->sent++;
	flight->arrival_ns = network->now_ns + network->shape.delay_ns;
	if (befalls(network, network->faults.reordering))
		flight->arrival_ns += random_below(&network->random, SIM_REORDER_LIMIT_NS);
	while (before != &to->inbound && flight_of(before)->arrival_ns > flight->arrival_ns)
		before = before->prev;
	list_insert_after(before, &flight->in_end);
	to->unread++;
	timer_advance(&network->timers, &to->reader, flight->arrival_ns);
}

static void check_packet(const struct packet *packet)
{
	size_t length = 0;

	assert_in_range(packet->header_length, 0, PACKET_HEADER_LIMIT);
	assert_in_range(packet->payload_parts, 0, PACKET_PART_LIMIT);
	assert_in_range(packet->payload_length, 0, PACKET_PAYLOAD_LIMIT);
	for (unsigned i = 0; i < packet->payload_parts; i++)
		length += packet->payload[i].iov_len;
	assert_int_equal(length, packet->payload_length);
}

static void print_record(struct sim_end *end, const struct sim_record *record)
{
	char name[SIM_NAME_SIZE];

	end->network->ops->describe(end, record, name, sizeof(name));
	fprintf(stderr, "%10" PRIu64 " ns  side %u  %s, %u bytes%s\n", record->time_ns, end->side,
		name, record->payload_length, record->is_lost ? ", lost" : "");
}

/* Logs the packet, and decides its fate. */
static bool is_lost(struct sim_end *end, const struct packet *packet)
{
	struct sim_network *network = end->network;
	struct sim_record record = {
		.time_ns = network->now_ns,
		.payload_length = packet->payload_length,
		.side = (uint8_t)end->side,
		.header_length = packet->header_length,
	};

	memcpy(record.header, packet->header, packet->header_length);
	record.is_lost = (network->drops && network->drops(network, &record)) ||
			 (end->drop_mask & 1) || network->now_ns < end->cut_until_ns ||
			 random_chance(&network->random, network->faults.loss);
	end->drop_mask >>= 1;
	network->mishaps += record.is_lost;
	if (network->log_length < SIM_LOG_LIMIT)
		network->log[network->log_length++] = record;
	if (network->prints_packets)
		print_record(end, &record);
	return record.is_lost;
}

static bool send_packet(struct path *path, const struct packet *packet)
{
	struct sim_end *end = end_of(path);
	struct sim_network *network = end->network;

	check_packet(packet);
	if (peer_of(end)->unread >= network->shape.room * (packet->flags & PACKET_REPLY ? 2 : 1)) {
		end->is_blocked = true;
		return false;
	}
	if (is_lost(end, packet))
		return true;
	launch(end, packet);
	if (befalls(network, network->faults.duplication))
		launch(end, packet);
	return true;
}

void sim_forge(struct sim_network *network, const struct sim_record *record)
{
	static uint8_t poison[PACKET_PAYLOAD_LIMIT];
	const struct iovec part = { memset(poison, SIM_POISON, record->payload_length),
				    record->payload_length };

	launch(&network->ends[record->side], &(struct packet){
						     .header = record->header,
						     .header_length = record->header_length,
						     .payload = &part,
						     .payload_parts = 1,
						     .payload_length = record->payload_length,
					     });
}

static bool fails_to_place(struct sim_end *end, const struct flight *flight)
{
	if (end->misplacements) {
		end->misplacements--;
		end->network->mishaps++;
		return true;
	}
	return flight->is_revoked || befalls(end->network, end->network->faults.misplacement);
}

static bool place(struct path *path, const struct rx_packet *rx_packet, const struct iovec *parts,
		  unsigned count)
{
	static uint8_t fetched[PACKET_PAYLOAD_LIMIT];
	const struct flight *flight = container_of(rx_packet, struct flight, rx_packet);
	const uint8_t *from = rx_packet->payload ? rx_packet->payload : fetched;
	bool fails = fails_to_place(end_of(path), flight);
	uint8_t *to = fetched;
	size_t length = 0;

	for (unsigned i = 0; !fails && i < flight->part_count; i++)
		to = mempcpy(to, flight->parts[i].iov_base, flight->parts[i].iov_len);
	for (unsigned i = 0; i < count; length += parts[i++].iov_len) {
		assert_true(length + parts[i].iov_len <= rx_packet->payload_length);
		if (fails)
			memset(parts[i].iov_base, 0, parts[i].iov_len);
		else
			memcpy(parts[i].iov_base, from + length, parts[i].iov_len);
	}
	assert_int_equal(length, rx_packet->payload_length);
	return !fails;
}

static void revoke_payloads(struct path *path, const void *start, size_t length)
{
	list_for_each(node, &peer_of(end_of(path))->inbound) {
		struct flight *flight = flight_of(node);

		for (unsigned i = 0; i < flight->part_count; i++) {
			uintptr_t part = (uintptr_t)flight->parts[i].iov_base;

			flight->is_revoked |= part < (uintptr_t)start + length &&
					      (uintptr_t)start < part + flight->parts[i].iov_len;
		}
	}
}

static struct path_limits limits(const struct path *path)
{
	const struct sim_shape *shape = &end_of(path)->network->shape;

	return (struct path_limits){ shape->window, shape->burst_limit, !shape->is_lossless };
}

/* A lossless path sees its packets all the way; any other, only once they have arrived. */
static const struct flight *first_unread(const struct sim_end *end)
{
	const struct flight *first;

	if (!end->unread)
		return NULL;
	first = flight_of(end->inbound.next);
	return end->network->shape.is_lossless || first->arrival_ns <= end->network->now_ns ? first
											    : NULL;
}

static struct path_silence silence(const struct path *path, uint32_t packets_sent)
{
	const struct sim_end *end = end_of(path);
	const struct flight *unread = first_unread(peer_of(end));
	struct path_silence known = { .packets_sent = end->sent, .timeouts_per_loss = 1 };

	if (unread && unread->serial < packets_sent)
		known.timeouts_per_loss = 0;
	else if (first_unread(end))
		known.timeouts_per_loss =
			end->network->now_ns <= end->asleep_until_ns ? 0 : BACKLOG_EXTENSIONS;
	return known;
}

static void start_timer(struct path *path, struct timer *timer, uint64_t delay_ns)
{
	struct sim_network *network = end_of(path)->network;

	timer_advance(&network->timers, timer, network->now_ns + delay_ns);
}

static struct link *no_link(struct path *path)
{
	(void)path;
	return NULL;
}

static const struct path_ops sim_path_ops = {
	.send = send_packet,
	.place = place,
	.revoke = revoke_payloads,
	.limits = limits,
	.silence = silence,
	.start_timer = start_timer,
	.link = no_link,
};

static void resume(struct sim_end *end)
{
	end->is_blocked = false;
	end->network->ops->resume(end);
	path_resume_waiters(&end->path);
}

static void read_batch(struct timer *timer, uint64_t now_ns)
{
	struct sim_end *end = container_of(timer, struct sim_end, reader);
	struct sim_network *network = end->network;
	unsigned count = 0;

	if (now_ns < end->asleep_until_ns) {
		timer_set(&network->timers, timer, end->asleep_until_ns);
		return;
	}
	list_for_each(node, &end->inbound) {
		struct flight *flight = flight_of(node);

		if (flight->arrival_ns > now_ns || count++ == network->shape.batch_limit) {
			timer_advance(&network->timers, timer, flight->arrival_ns);
			break;
		}
		network->ops->receive(end, &flight->rx_packet);
		list_remove(node);
		end->unread--;
		free(flight);
	}
	resume(end);
	if (peer_of(end)->is_blocked)
		resume(peer_of(end));
}

static void discard_flights(void *object)
{
	struct sim_end *end = object;

	list_for_each(node, &end->inbound)
		free(flight_of(node));
}

void sim_init(struct sim_network *network, const struct sim_ops *ops)
{
	network->ops = ops;
	network->prints_packets = getenv("VERBSIM_SIM_SEED");
	network->shape = (struct sim_shape){
		.delay_ns = SIM_DELAY_NS,
		.room = 4096,
		.window = 256 * 1024,
		.batch_limit = SIM_BATCH_LIMIT,
	};
	for (unsigned side = 0; side < ARRAY_SIZE(network->ends); side++) {
		struct sim_end *end = &network->ends[side];

		end->network = network;
		end->side = side;
		path_init(&end->path, &sim_path_ops, &end->counters, &network->timers);
		list_init(&end->inbound);
		timer_init(&end->reader, read_batch);
		suite_defer(discard_flights, end);
	}
}

static void run_until(struct sim_network *network, uint64_t limit_ns)
{
	for (unsigned steps = 0; timer_queue_deadline_ns(&network->timers) <= limit_ns; steps++) {
		if (steps == STEP_LIMIT)
			fail_msg("the network is still busy after %u steps", steps);
		network->now_ns =
			MAX_OF(network->now_ns, timer_queue_deadline_ns(&network->timers));
		timer_queue_run(&network->timers, network->now_ns);
	}
}

void sim_run_for(struct sim_network *network, uint64_t duration_ns)
{
	uint64_t limit_ns = network->now_ns + duration_ns;

	run_until(network, limit_ns);
	network->now_ns = limit_ns;
}

void sim_run_until_idle(struct sim_network *network)
{
	run_until(network, NEVER_NS - 1);
}
